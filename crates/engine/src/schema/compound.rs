//! Addresses and locations, for where no describe is at hand.

const ADDRESS_PARTS: [&str; 10] = [
    "street",
    "city",
    "state",
    "statecode",
    "postalcode",
    "country",
    "countrycode",
    "latitude",
    "longitude",
    "geocodeaccuracy",
];

/// The compound that a field of this name would be a part of, in lower case.
pub(crate) fn compound_of(field: &str) -> Option<String> {
    let field = field.to_ascii_lowercase();
    if let Some(custom) = field.strip_suffix("__s") {
        let (compound, _) = custom.rsplit_once("__")?;
        return Some(format!("{compound}__c"));
    }
    let mut parts = ADDRESS_PARTS.iter();
    let prefix = parts.find_map(|part| field.strip_suffix(part))?;
    Some(format!("{prefix}address"))
}
