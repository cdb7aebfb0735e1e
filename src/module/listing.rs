//! Trims the toolkit's output to what the readers need, free of one machine's paths.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

/// Sections that say nothing about how the code runs.
const DROPPED_SECTIONS: [&str; 3] = [".debug_", ".nv_debug_", ".note."];
/// Those whose names end in their kernel's.
const KERNEL_SECTIONS: [&str; 4] = [".nv.info.", ".nv.shared.", ".nv.constant0.", ".nv.constant2."];
/// Starts a comment with a quoted file and a line for each function that the code was inlined through.
pub const INLINING: &str = "## Inlined";
/// Starts a comment with a kernel, one of its shared arrays, its offset and its size. A dynamic one has neither.
pub const SHARED_ARRAY: &str = "## Shared";

/// Trims `nvdisasm -hex -gi` output for sources in `folder`.
///
/// Inlined code is given to the innermost line that is not the toolkit's own, so that a shuffle or an
/// atomic counts for the line that calls it. A second comment has the whole chain, out to the user's last line.
pub fn trim_sass(listing: &str, folder: &Path, toolkit_headers: Option<&Path>) -> String {
    let mut trimmed = String::new();
    let mut dropping = false;
    let mut inlined = Vec::new();
    for line in listing.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("//--")) {
        if let Some(section) = line.strip_prefix(".section").filter(|rest| rest.starts_with(char::is_whitespace)) {
            dropping = DROPPED_SECTIONS.iter().any(|name| section.trim_start().starts_with(name));
        }
        // The table of symbols follows the last section without a heading of its own.
        if dropping && !line.starts_with(".type") {
            continue;
        }
        if let Some(location) = source_location(line) {
            inlined.push(location);
            continue;
        }
        let is_users = |path: &Path| !toolkit_headers.is_some_and(|headers| path.starts_with(headers));
        if let Some((path, number)) = inlined.iter().find(|(path, _)| is_users(path)).or(inlined.last()) {
            trimmed += &format!("//## File \"{}\", line {number}\n", portable(path, folder));
        }
        inlined.truncate(inlined.iter().rposition(|(path, _)| is_users(path)).map_or(usize::MAX, |last| last + 1));
        if inlined.len() > 1 {
            let calls = inlined.iter().map(|(path, number)| format!(" \"{}\" {number}", portable(path, folder)));
            trimmed += &format!("//{INLINING}{}\n", String::from_iter(calls));
        }
        inlined.clear();
        trimmed += &line.split_whitespace().collect::<Vec<_>>().join(" ");
        trimmed.push('\n');
    }
    trimmed
}

/// Takes the sections that describe other kernels out of a trimmed listing.
pub fn without_other_kernels(listing: &str, kernel: &str) -> String {
    without_sections(listing, kernel, &KERNEL_SECTIONS)
}

/// Likewise, and their code too.
pub fn with_one_kernel(listing: &str, kernel: &str) -> String {
    without_sections(&without_other_kernels(listing, kernel), kernel, &[".text."])
}

fn without_sections(listing: &str, kernel: &str, starts: &[&str]) -> String {
    let mut dropping = false;
    let keeps = |line: &&str| {
        if let Some(name) = line.strip_prefix(".section ").and_then(|rest| rest.split(',').next()) {
            let owner = starts.iter().find_map(|start| name.strip_prefix(start));
            dropping = owner.is_some_and(|owner| owner != kernel && !owner.starts_with("reserved."));
        }
        !dropping
    };
    listing.split_inclusive('\n').filter(keeps).collect()
}

/// Trims `nvcc -ptx` output for sources in `folder`. Inlined code is given to a line as in [`trim_sass`].
pub fn trim_ptx(ptx: &str, folder: &Path, toolkit_headers: Option<&Path>) -> String {
    let is_toolkits = |(_, path, _): &(_, &Path, _)| toolkit_headers.is_some_and(|headers| path.starts_with(headers));
    let toolkit_files = ptx.lines().filter_map(file_directive).filter(is_toolkits);
    let toolkit_files: Vec<&str> = toolkit_files.filter_map(|(start, ..)| start.split_whitespace().nth(1)).collect();
    let (mut trimmed, mut users_lines) = (String::new(), HashMap::new());
    for line in ptx.lines().filter(|line| !line.trim().is_empty()) {
        trimmed += &match file_directive(line) {
            Some((start, path, end)) => format!("{start}\"{}\"{end}\n", portable(path, folder)),
            None => format!("{line}\n"),
        };
        let words: Vec<&str> = line.split_whitespace().map(|word| word.trim_end_matches(',')).collect();
        let [".loc", file, row, column, ref rest @ ..] = words[..] else { continue };
        let mut users_line = line;
        if let [.., "inlined_at", in_file, in_row, in_column] = *rest
            && toolkit_files.contains(&file)
            && let Some(&caller) = users_lines.get(&[in_file, in_row, in_column])
        {
            users_line = caller;
            trimmed += &format!("{caller}\n");
        }
        users_lines.insert([file, row, column], users_line);
    }
    trimmed
}

/// Comments that give a SASS listing the names of shared arrays, which only the PTX of the same code has.
pub fn name_shared_arrays(ptx: &str) -> String {
    let comment = |(kernel, name, place): (&str, &str, Option<[u64; 2]>)| {
        let place = place.map(|[offset, bytes]| format!(" {offset} {bytes}")).unwrap_or_default();
        format!("//{SHARED_ARRAY} {kernel} {name}{place}\n")
    };
    super::ptx::shared_arrays(ptx).into_iter().map(comment).collect()
}

/// The toolkit writes each byte of a path's accented letters as an octal escape.
pub fn unescaped(text: &str) -> String {
    let mut pieces = text.split('\\');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.split_at_checked(3).map(|(digits, rest)| (u8::from_str_radix(digits, 8), rest)) {
            Some((Ok(byte @ 0x80..), rest)) => bytes.extend([byte].iter().chain(rest.as_bytes())),
            _ => bytes.extend(b"\\".iter().chain(piece.as_bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The path in a `.file` line, and the text on either side of it.
fn file_directive(line: &str) -> Option<(&str, &Path, &str)> {
    let (start, rest) = line.split_once('"').filter(|(start, _)| start.trim_start().starts_with(".file"))?;
    rest.split_once('"').map(|(path, end)| (start, Path::new(path), end))
}

/// The toolkit's folder of headers, if a listing has lines from it and it is still there.
pub fn toolkit_headers(listing: &str) -> Option<&Path> {
    let sources: BTreeSet<_> = listing.lines().filter_map(|line| Some(source_location(line.trim())?.0)).collect();
    sources.into_iter().flat_map(Path::ancestors).find(|folder| folder.join("cuda_runtime.h").is_file())
}

fn source_location(line: &str) -> Option<(&Path, &str)> {
    let (path, number) = file_and_line(line.strip_prefix("//")?)?;
    Some((Path::new(path), number))
}

/// What a `## File` comment names.
pub fn file_and_line(comment: &str) -> Option<(&str, &str)> {
    let (file, rest) = comment.strip_prefix("## File \"")?.split_once("\", line ")?;
    Some((file, rest.split(' ').next()?))
}

/// A source's path relative to `folder`, or just its name if it lies elsewhere.
fn portable(path: &Path, folder: &Path) -> String {
    let relative = path.strip_prefix(folder).unwrap_or_else(|_| path.file_name().map_or(path, Path::new));
    relative.display().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accented_paths_are_spelled_out() {
        assert_eq!(unescaped(r"/donn\303\251es\042/a\b.cu\"), r"/données\042/a\b.cu\");
    }

    #[test]
    fn inlined_toolkit_code_counts_for_its_caller() {
        let listing = r#"
            .section .debug_frame,"",@progbits
            /*0000*/ .byte 0xff
            .section .text.sum,"ax",@progbits
            //## File "/cuda/include/intrinsics.hpp", line 409 inlined at "/home/a/sum.cu", line 4
            //## File "/home/a/sum.cu", line 4 inlined at "/home/a/sum.cu", line 12
            //## File "/home/a/sum.cu", line 12
            /*0000*/      NOP ;      /* 0x0 */"#;
        assert_eq!(
            trim_sass(listing, Path::new("/home/a"), Some(Path::new("/cuda/include"))),
            ".section .text.sum,\"ax\",@progbits\n//## File \"sum.cu\", line 4\n\
             //## Inlined \"intrinsics.hpp\" 409 \"sum.cu\" 4 \"sum.cu\" 12\n/*0000*/ NOP ; /* 0x0 */\n"
        );
    }

    #[test]
    fn so_it_does_in_ptx_however_deep() {
        let ptx = r#".loc 1 4 5
            .loc 2 9 1, function_name $a, inlined_at 1 4 5
            .loc 2 70 3, function_name $b, inlined_at 2 9 1
            .file 1 "/home/a/sum.cu"
            .file 2 "/cuda/include/intrinsics.hpp""#;
        let trimmed = trim_ptx(ptx, Path::new("/home/a"), Some(Path::new("/cuda/include")));
        assert!(trimmed.contains("inlined_at 2 9 1\n.loc 1 4 5\n") && trimmed.contains("1 \"sum.cu\""), "{trimmed}");
    }
}
