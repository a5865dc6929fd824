# Windows' commands for services, which PowerShell lacks elsewhere, on top of the bed's systemctl.

function Stop-Service([string[]]$Name, [switch]$Force) { systemctl stop @Name }

function Start-Service([string[]]$Name) {
    $trouble = Join-Path $env:SystemDrive 'fail-once'
    if (Test-Path $trouble) { Remove-Item $trouble; throw 'Failed to start service' }
    systemctl start @Name
}

function Get-Service($Name) { @{ Status = if ((systemctl is-active $Name) -eq 'active') { 'Running' } else { 'Stopped' } } }
