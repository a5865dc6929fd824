# The far end of a connection. It runs one request at a time, and ends when its input closes or falls silent.
# The first line is the other scripts. Arguments arrive as data, since Windows can log every script that it runs.
$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'
$reader = New-Object IO.StreamReader([Console]::OpenStandardInput())
function Read-Words {
    $line = $reader.ReadLineAsync()
    if (-not $line.Wait(30000) -or -not "$($line.Result)".EndsWith(' .')) { exit }
    $line.Result.Split(' ') | Select-Object -SkipLast 1 |
        ForEach-Object { [Text.Encoding]::UTF8.GetString([Convert]::FromBase64String($_)) }
}
. ([ScriptBlock]::Create((Read-Words)))
[Console]::Out.Write("`npki-end 0`n")
while ($true) {
    $name, $arguments = @(Read-Words)
    if ($name -eq 'heartbeat') { continue }
    $status = 0
    $arguments = @($arguments)
    try { $output = & $name @arguments } catch { $status = 1; $output = $_.Exception.Message }
    if ("$output".StartsWith('gate: ')) { $status = 3 }
    [Console]::Out.Write((@($output) -join "`n") + "`npki-end $status`n")
    [Console]::Out.Flush()
}
