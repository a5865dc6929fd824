# The command line, for running this beside the files and the manifest of `pki export node`.
$ErrorActionPreference = 'Stop'
if ("$args" -notmatch '^(install|rollback)? ?(--no-wait)?$') { throw 'usage: install.ps1 [install|rollback] [--no-wait]' }
$seconds = if ($args -contains '--no-wait') { 0 } else { 180 }
if ((take_lock 0) -ne 'locked') { throw 'Another rollout is at work on this node.' }
try {
    if ($args -contains 'rollback') {
        $last = Get-Records | Where-Object { (Get-Text (Join-Path $_.FullName 'state')) -notmatch '^(undone|failed)' } | Select-Object -Last 1
        if (-not $last) { throw 'There is nothing to roll back.' }
        $output = finish $last.Name 'undoing' $seconds
    } else {
        $manifest = Get-Text (Join-Path $PSScriptRoot 'manifest')
        if ($manifest -match '(?m)^node (\S+)' -and $Matches[1] -ne $env:COMPUTERNAME) { throw "These files are for $($Matches[1])." }
        $last = Get-Records | Select-Object -Last 1
        if ($last -and (Get-Text (Join-Path $last.FullName 'state')) -match '^\w+ing') { finish $last.Name $Matches[0] $seconds }
        $number = if ($last) { 1 + $last.Name } else { 1 }
        $sent = Get-ChildItem $PSScriptRoot -File | ForEach-Object { $_.Name, (Get-Text $_.FullName) }
        $output = install_sent $number "$number $([regex]::Match($manifest, '(?m)^stage (\S+)').Groups[1].Value) by-hand" $seconds @sent
    }
} finally {
    $lock.Dispose()
}
if ($output) { $output } else { 'done' }
if ("$output".StartsWith('gate: ')) { exit 3 }
