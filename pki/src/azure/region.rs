//! Azure's regions, and the cloud that each belongs to.

/// The regions that aks-engine knows, each with its DNS suffix.
const TABLE: &str = include_str!("regions.txt");

/// One of Microsoft's clouds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sovereignty {
    Public,
    UsGovernment,
    China,
    Germany,
}

pub(crate) fn all<'a>() -> impl Iterator<Item = &'a str> {
    TABLE.lines().filter_map(|line| line.split(' ').next())
}

/// `West US 2` becomes `westus2`.
pub(crate) fn normalize(location: &str) -> String {
    location.split_whitespace().collect::<String>().to_lowercase()
}

pub(crate) fn cloud_of(region: &str) -> Sovereignty {
    match region {
        "germanycentral" | "germanynortheast" => Sovereignty::Germany,
        _ if region.starts_with("china") => Sovereignty::China,
        _ if region.starts_with("usgov") || region.starts_with("usdod") => Sovereignty::UsGovernment,
        _ => Sovereignty::Public,
    }
}

pub(crate) fn dns_suffix(region: &str) -> &'static str {
    match cloud_of(region) {
        Sovereignty::Public => "cloudapp.azure.com",
        Sovereignty::UsGovernment => "cloudapp.usgovcloudapi.net",
        Sovereignty::China => "cloudapp.chinacloudapi.cn",
        Sovereignty::Germany => "cloudapp.microsoftazure.de",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rule_gives_every_recorded_suffix() {
        assert_eq!(all().count(), 67);
        for (region, suffix) in TABLE.lines().filter_map(|line| line.split_once(' ')) {
            assert_eq!(dns_suffix(region), suffix, "{region}");
        }
        assert_eq!(dns_suffix("chinanorth9"), "cloudapp.chinacloudapi.cn");
    }
}
