//! What a node may give as its address, which the members of other people's gangs are handed.

use std::net::IpAddr;

const NAME_BYTES: usize = 253;
const LABEL_BYTES: usize = 63;

/// Accepts a host name, or the IP address of one host.
pub fn check_address(address: &str) -> Result<(), String> {
    match address.parse::<IpAddr>() {
        Ok(ip) if ip.is_unspecified() || ip.is_multicast() => {
            Err(format!("{address} is not the address of one host"))
        }
        Err(_) if !is_host_name(address) => Err(format!(
            "{address:?} is not a host name or an IP address, such as gpu-1.lab or 10.0.0.7, with \
             no port or brackets"
        )),
        _ => Ok(()),
    }
}

/// RFC 1123 has no `_`, but resolvers accept it and container networks use it.
fn is_host_name(text: &str) -> bool {
    let name = text.strip_suffix('.').unwrap_or(text);
    let is_label = |label: &str| {
        (1..=LABEL_BYTES).contains(&label.len())
            && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
            && label.trim_matches('-') == label
    };
    // Digits and dots alone make a mistyped IP address, and no name.
    let is_numeric = name.chars().all(|c| c.is_ascii_digit() || c == '.');
    name.len() <= NAME_BYTES && name.split('.').all(is_label) && !is_numeric
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_a_host_name_or_the_ip_address_of_one_host() {
        for good in ["gpu-1", "GPU_1.lab.", "3f2a9c", "10.0.0.7", "::1", "fd00::7"] {
            assert_eq!(check_address(good), Ok(()));
        }
        let (long_label, long_name) = ("x".repeat(64), ["x"; 128].join("."));
        let mistyped = ["10.0.0.256", "10.0.7", "a..b", ".", "-a", "a b", "a,b", "$(a)", "é"];
        let not_a_host = ["gpu-1:22", "[::1]", "http://gpu-1", "0.0.0.0", "::", "224.0.0.1"];
        for bad in mistyped.into_iter().chain(not_a_host).chain([&*long_label, &long_name]) {
            assert!(check_address(bad).is_err(), "{bad}");
        }
    }
}
