//! The tree keeps to what its manual says of it.

use std::fs;
use std::path::{Path, PathBuf};

fn files(pattern: &str) -> Vec<PathBuf> {
    let files: Vec<_> = glob::glob(pattern).unwrap().map(Result::unwrap).collect();
    assert!(!files.is_empty(), "nothing matches {pattern}");
    files
}

/// The folders of each row of the table in `docs/architecture.md`, from the top.
fn layers() -> Vec<Vec<String>> {
    let page = fs::read_to_string("docs/architecture.md").unwrap();
    let rows = page.lines().skip_while(|line| !line.starts_with("| Folder")).take_while(|line| line.starts_with('|'));
    rows.map(|row| row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2).map(String::from).collect()).collect()
}

#[test]
fn a_folder_imports_only_from_those_above_it() {
    let layers = layers();
    let layer_of = |folder: &str| layers.iter().position(|layer| layer.iter().any(|listed| listed == folder));
    let mut wrong = Vec::new();
    for file in files("src/*/**/*.rs") {
        let folder = file.iter().nth(1).unwrap().to_str().unwrap();
        let own = layer_of(folder).unwrap_or_else(|| panic!("docs/architecture.md has no row for src/{folder}"));
        for path in fs::read_to_string(&file).unwrap().split("crate::").skip(1) {
            let used = path.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap();
            if used != folder && layer_of(used).is_none_or(|layer| layer >= own) {
                wrong.push(format!("{} uses crate::{used}", file.display()));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert_eq!(files("src/*.rs"), ["src/fuzzing.rs", "src/lib.rs", "src/main.rs"].map(PathBuf::from));
}

fn has_heading(page: &Path, anchor: &str) -> bool {
    let as_anchor = |heading: &str| {
        heading.to_lowercase().replace(' ', "-").replace(|letter: char| !letter.is_alphanumeric() && letter != '-', "")
    };
    let text = fs::read_to_string(page).unwrap();
    text.lines()
        .filter(|line| line.starts_with('#'))
        .any(|line| as_anchor(line.trim_start_matches(['#', ' '])) == anchor)
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let mut broken = Vec::new();
    for page in files("docs/*.md").into_iter().chain(files("README.md")) {
        let text = fs::read_to_string(&page).unwrap();
        for link in text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !(link.starts_with("https:") || target.exists() && (anchor.is_empty() || has_heading(&target, anchor))) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
