# What survey.sh and install.sh do on Linux, for a Windows agent under PowerShell 5.1. See those for the formats.
# It never runs windowsnodereset.ps1, which kills every container.

$kubeFolder = Join-Path $env:SystemDrive 'k'
$caFile = Join-Path $kubeFolder 'ca.crt'
$configFile = Join-Path $kubeFolder 'config'
$kubeletPki = Join-Path $env:SystemDrive 'var/lib/kubelet/pki'
$kubeletCertificate = Join-Path $kubeletPki 'kubelet-client-current.pem'
$records = Join-Path $env:SystemDrive 'var/lib/pki-rollout'
$fields = [ordered]@{ 'ca.crt' = 'certificate-authority-data'; 'client.crt' = 'client-certificate-data'; 'client.key' = 'client-key-data' }

function Get-Text($path) { if (Test-Path -LiteralPath $path) { [IO.File]::ReadAllText($path) } else { '' } }
function Set-Text($path, $text) { [IO.File]::WriteAllText($path, $text) }
function Get-Clock { [DateTimeOffset]::UtcNow.ToUnixTimeSeconds() }
function Get-FieldPattern($name) { "(?<=$($fields[$name])`"?: *[`"']?)[A-Za-z0-9+/=]+" }

function Get-Field($name) {
    [Text.Encoding]::ASCII.GetString([Convert]::FromBase64String([regex]::Match((Get-Text $configFile), (Get-FieldPattern $name)).Value))
}

function Get-Certificates($text) {
    [regex]::Matches($text, '-{5}BEGIN CERTIFICATE-{5}([A-Za-z0-9+/=\s]*)-{5}END CERTIFICATE-{5}') |
        ForEach-Object { $_.Groups[1].Value -replace '\s' }
}

# .NET Framework cannot read a PEM key, so a digest stands in for the public key.
function survey {
    "name $($env:COMPUTERNAME.ToLower())"
    $texts = [ordered]@{
        'ca.crt' = Get-Text $caFile
        'client.crt' = Get-Field 'client.crt'
        'certificate-authority-data' = Get-Field 'ca.crt'
        'kubelet-client-current.pem' = Get-Text $kubeletCertificate
    }
    foreach ($name in $texts.Keys) { Get-Certificates $texts[$name] | ForEach-Object { "certificate $name $_" } }
    $key = [Text.Encoding]::ASCII.GetBytes(((Get-Field 'client.key') -replace '\s'))
    if ($key) { "digest client.key $([Convert]::ToBase64String([Security.Cryptography.SHA256]::Create().ComputeHash($key)))" }
    foreach ($record in Get-Records) {
        "record $($record.Name) $(('state', 'purpose', 'changed' | ForEach-Object { Get-Text (Join-Path $record.FullName $_) }) -join ' ')"
    }
    "clock $(Get-Clock)"
}

function Get-Records {
    if (Test-Path $records) { Get-ChildItem $records | Where-Object Name -Match '^\d+$' | Sort-Object { [int]$_.Name } }
}

# Windows closes the file when this process ends.
function take_lock($seconds) {
    if ($script:lock) { return 'locked' }
    if (-not (Test-Path $records)) { New-Item -ItemType Directory $records | Out-Null }
    icacls $records /inheritance:r /grant:r '*S-1-5-18:(OI)(CI)F' '*S-1-5-32-544:(OI)(CI)F' | Out-Null
    if ($LASTEXITCODE) { throw "$records cannot be made private" }
    $deadline = (Get-Clock) + $seconds
    do {
        try { $script:lock = [IO.File]::Open((Join-Path $records 'lock'), 'OpenOrCreate', 'ReadWrite', 'None'); return 'locked' }
        catch [IO.IOException] { Start-Sleep 1 }
    } while ((Get-Clock) -lt $deadline)
    'busy'
}

function install_sent($number, $purpose, $seconds) {
    $sent = @{}
    for ($index = 0; $index -lt $args.Count; $index += 2) { $sent[$args[$index]] = $args[$index + 1] }
    if (New-Record $number $purpose $sent) { finish $number 'installing' $seconds } else { 'nothing differs' }
}

function New-Record($number, $purpose, $sent) {
    $config = Get-Text $configFile
    $changed = @($fields.Keys | Where-Object { $sent[$_] -and $sent[$_] -cne (Get-Field $_) })
    foreach ($name in $changed) {
        if ([regex]::Matches($config, (Get-FieldPattern $name)).Count -ne 1) { throw "$configFile does not have exactly one $($fields[$name])" }
        $config = [regex]::Replace($config, (Get-FieldPattern $name), [Convert]::ToBase64String([Text.Encoding]::ASCII.GetBytes($sent[$name])))
    }
    $ca = Get-Text $caFile
    if ($sent['ca.crt'] -and $sent['ca.crt'].Trim() -cne $ca.Trim()) { $ca = $sent['ca.crt']; $changed = @($changed + 'ca.crt' | Select-Object -Unique) }
    $own = Get-Text $kubeletCertificate
    $action = [regex]::Match($sent['manifest'], '(?m)^kubelet (\S+)').Groups[1].Value
    if ($own -and $action -eq 'must-be-replaced') { throw "This kubelet needs a certificate in its own name. Export again with --node $($env:COMPUTERNAME.ToLower())" }
    $movesKubelet = $own -and (($action -eq 'replace' -and $own -cne $sent['kubelet-client.pem']) -or ($action -eq 'remove-if-stale' -and $changed))
    if ($movesKubelet) { $changed += 'kubelet-client-current.pem' }
    if (-not $changed -and $sent['manifest'] -notmatch '(?m)^restart .*kubelet') { return $false }

    $record = Join-Path $records 'incoming'
    if (Test-Path $record) { Remove-Item -Recurse -Force $record }
    $sides = @{ old = (Get-Text $caFile), (Get-Text $configFile), $own; new = $ca, $config, $(if ($action -eq 'replace') { $sent['kubelet-client.pem'] } else { '' }) }
    foreach ($side in $sides.Keys) {
        $folder = (New-Item -ItemType Directory (Join-Path $record $side)).FullName
        Set-Text (Join-Path $folder 'ca.crt') $sides[$side][0]
        Set-Text (Join-Path $folder 'config') $sides[$side][1]
        if ($movesKubelet) { Set-Text (Join-Path $folder 'kubelet-client.pem') $sides[$side][2] }
    }
    Set-Text (Join-Path $record 'purpose') $purpose
    Set-Text (Join-Path $record 'changed') ($changed -join ' ')
    Set-State $record 'installing'
    Rename-Item $record "$number"
    $true
}

function Set-State($record, $state) { Set-Text (Join-Path $record 'state') "$state $(Get-Clock) open" }

function settle {
    Get-Records | ForEach-Object { Join-Path $_.FullName 'state' } | ForEach-Object { Set-Text $_ ((Get-Text $_) -replace 'open$', 'settled') }
}

function finish($number, $direction, $seconds) {
    $record = Join-Path $records $number
    $there, $back, $passed, $failed = if ($direction -eq 'installing') { 'new', 'old', 'installed', 'failed' } else { 'old', 'new', 'undone', 'installed' }
    Set-State $record $direction
    try { Switch-To (Join-Path $record $there) $seconds; Set-State $record $passed; return }
    catch { "gate: $($_.Exception.Message)" }
    try { Switch-To (Join-Path $record $back) ([int]$seconds / 2) } catch { "still: $($_.Exception.Message)" }
    Set-State $record $failed
}

# Writing into the files that are there keeps their access lists.
function Switch-To($folder, [int]$seconds) {
    try {
        Stop-Service kubeproxy, kubelet -Force
        Set-Text $caFile (Get-Text (Join-Path $folder 'ca.crt'))
        Set-Text $configFile (Get-Text (Join-Path $folder 'config'))
        $own = Join-Path $folder 'kubelet-client.pem'
        if (Test-Path $own) { Set-KubeletCertificate (Get-Text $own) }
        $since = [DateTime]::UtcNow.ToString('yyyy-MM-ddTHH:mm:ss.ffffffZ', [Globalization.CultureInfo]::InvariantCulture)
    } finally {
        Start-Service kubelet, kubeproxy
    }
    $deadline = (Get-Clock) + $seconds
    while ($seconds -and -not ((Test-Lease $since) -and (Get-Service kubeproxy).Status -eq 'Running')) {
        if ((Get-Clock) -ge $deadline) { throw 'the kubelet has not renewed its Lease, or kubeproxy is not running' }
        Start-Sleep 1
    }
}

# The kubelet can renew its certificate only if the current one is a link. Without one, it asks for another.
function Set-KubeletCertificate($text) {
    Get-ChildItem $kubeletPki -Filter 'kubelet-client-*.pem' | ForEach-Object { $_.Delete() }
    if (-not $text) { return }
    $own = Join-Path $kubeletPki "kubelet-client-$(Get-Clock).pem"
    Set-Text $own ''
    icacls $own /inheritance:r /grant:r '*S-1-5-18:F' '*S-1-5-32-544:F' | Out-Null
    if ($LASTEXITCODE) { throw "$own cannot be made private" }
    Set-Text $own $text
    New-Item -ItemType SymbolicLink -Path $kubeletCertificate -Value $own | Out-Null
}

function Test-Lease($since) {
    # PowerShell 5.1 would take a program's error output for an exception.
    $ErrorActionPreference = 'Continue'
    $renewed = & (Join-Path $kubeFolder 'kubectl.exe') "--kubeconfig=$configFile" --request-timeout=10s `
        --namespace=kube-node-lease get lease $env:COMPUTERNAME.ToLower() '--output=jsonpath={.spec.renewTime}' 2>$null
    [string]::CompareOrdinal("$renewed", $since) -gt 0
}
