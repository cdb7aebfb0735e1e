//! The nearest valid name to a misspelt one.

use super::InputError;

/// Longer lists of valid names are cut short.
const NAMES_LISTED: usize = 24;
/// No name that anyone misspells is longer, and comparing costs the product of the lengths.
const LONGEST_COMPARED: usize = 200;

/// The candidate that `name` was most likely meant to be.
fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |name: &str| name.chars().take(LONGEST_COMPARED).collect::<String>().to_lowercase().replace('-', "_");
    let name = plain(name);
    let scored = candidates.into_iter().map(|candidate| (strsim::jaro_winkler(&name, &plain(candidate)), candidate));
    let likely = scored.filter(|&(likeness, _)| likeness > 0.75);
    likely.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, candidate)| candidate)
}

/// Says that there is no `kind` (such as "kernel") of this name, which one is nearest and which there are.
pub fn unknown_name<S: AsRef<str>>(kind: &str, name: &str, known: impl IntoIterator<Item = S>) -> InputError {
    let known: Vec<S> = known.into_iter().collect();
    let mut listed: Vec<_> = known.iter().take(NAMES_LISTED).map(|name| format!("`{}`", name.as_ref())).collect();
    if known.len() > NAMES_LISTED {
        listed.push(format!("and {} more", known.len() - NAMES_LISTED));
    }
    let help = match (nearest(name, known.iter().map(S::as_ref)), known.len()) {
        (_, 0) => "there are none".to_owned(),
        (Some(nearest), 1) => format!("did you mean `{nearest}`?"),
        (Some(nearest), _) => format!("did you mean `{nearest}`? Expected one of {}", listed.join(", ")),
        (None, 1) => format!("expected {}", listed[0]),
        (None, _) => format!("expected one of {}", listed.join(", ")),
    };
    InputError::new(format!("unknown {kind} `{name:.LONGEST_COMPARED$}`")).help(help)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_close_name_is_suggested() {
        let keys = ["count", "max_warps", "max_blocks"];
        assert_eq!(nearest("cuont", keys), Some("count"));
        assert_eq!(nearest("MAX-BLOCKS", keys), Some("max_blocks"));
        assert_eq!(nearest("voltage", keys), None);
    }
}
