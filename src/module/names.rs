//! The names of kernels and variables, as modules have them and as people write them.

use cpp_demangle::DemangleOptions;

use crate::files::{InputError, unknown_name};

/// A name as the C++ source has it, such as `reduce<256>`.
pub fn source_name(name: &str) -> String {
    let symbol = cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"));
    let options = DemangleOptions::new().no_params().no_return_type();
    let Some(source) = symbol.and_then(|symbol| symbol.demangle_with_options(&options).ok()) else {
        return name.to_owned();
    };
    // Numba puts digests of its options into such tags.
    let mut parts = source.split("[abi:");
    parts.next().into_iter().chain(parts.map(|part| part.split_once(']').map_or(part, |(_, rest)| rest))).collect()
}

/// The most letters of a [`short_name`].
const LONGEST: usize = 60;

/// The source's name or, if that is long, as much as fits once it has lost its namespaces and inner template arguments.
pub fn short_name(name: &str) -> String {
    let fits = |name: &String| name.chars().count() <= LONGEST;
    let full = source_name(name).replace("(anonymous namespace)::", "");
    let plain = without_namespaces(&full);
    let [third, second, first, none] = [3, 2, 1, 0].map(|depth| templates_down_to(depth, &plain));
    let outer_commas = first.rmatch_indices(", ").map(|(end, _)| format!("{}, …>", &first[..end]));
    // Of libraries' generic kernels, only the function that holds a lambda says what they do.
    let by_lambda = holder_of_lambda(&full).map(|holder| none.replacen('…', &format!("λ in {holder}"), 1));
    let whole = [full, plain.clone()].into_iter().chain(by_lambda);
    let mut forms = whole.chain([third, second, first.clone()]).chain(outer_commas).chain([none]);
    forms.find(fits).unwrap_or_else(|| format!("{plain:.0$}…", LONGEST - 1))
}

fn holder_of_lambda(name: &str) -> Option<String> {
    let mut before = name.split_once("::{lambda")?.0.trim_end_matches(" const");
    loop {
        let mut depth = 0;
        before = before.trim_end_matches(|letter| {
            let was_inside = depth > 0;
            depth += i32::from(matches!(letter, ')' | '>')) - i32::from(was_inside && matches!(letter, '(' | '<'));
            was_inside || depth > 0
        });
        let Some(class) = before.strip_suffix("::operator") else { break };
        before = class;
    }
    before.rsplit([':', ' ', '<']).next().map(String::from)
}

fn without_namespaces(name: &str) -> String {
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    name.split("::").fold(String::new(), |mut short, part| {
        short.truncate(short.trim_end_matches(is_in_word).len());
        short.push_str(if short.ends_with(['>', ')', '}']) { "::" } else { "" });
        short + part
    })
}

/// Template arguments that lie deeper become `…`.
fn templates_down_to(deepest: usize, name: &str) -> String {
    let (mut short, mut depth) = (String::new(), 0_usize);
    for letter in name.replace(" >", ">").chars() {
        depth = depth.saturating_sub((letter == '>').into());
        short.extend((depth <= deepest).then_some(letter));
        short.extend((letter == '<' && depth == deepest).then_some('…'));
        depth += usize::from(letter == '<');
    }
    short
}

/// A static variable's symbol names the function that holds it too.
pub fn variable_name(symbol: &str) -> String {
    source_name(symbol).rsplit("::").next().unwrap_or(symbol).to_owned()
}

/// A name as it is, as the source has it without spaces, that without `<...>`, and that without namespaces.
pub fn spellings(name: &str) -> [String; 4] {
    let source = source_name(name).replace(' ', "");
    let untemplated = source.split('<').next().unwrap_or_default();
    [name, &source, untemplated, untemplated.rsplit("::").next().unwrap_or_default()].map(String::from)
}

/// Finds a kernel or a variable by its name in the module or, if that is mangled, in the C++ source.
pub fn find_named<'a, T>(
    kind: &str,
    name: &str,
    all: &'a [T],
    name_of: fn(&T) -> &String,
) -> Result<&'a T, InputError> {
    if let Some(exact) = all.iter().find(|item| name_of(item) == name) {
        return Ok(exact);
    }
    let wanted = name.replace(' ', "");
    let is_meant = |item: &&T| spellings(name_of(item)).contains(&wanted);
    match all.iter().filter(is_meant).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        [] => Err(unknown_name(kind, name, all.iter().map(|item| source_name(name_of(item))))),
        ref several => {
            let names = several.iter().map(|item| format!("`{}` ({})", name_of(item), source_name(name_of(item))));
            let help = format!("name one of {}", names.collect::<Vec<_>>().join(", "));
            Err(InputError::new(format!("more than one {kind} is called `{name}`")).help(help))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_lose_namespaces_then_inner_and_then_later_arguments() {
        assert_eq!(short_name("_ZN3lab6reduceILi256EEEvPf"), "lab::reduce<256>");
        assert_eq!(short_name("_ZN12_GLOBAL__N_14scanEPi"), "scan");
        let inner = "lib::detail::policy<lib::plus<int>, unsigned long, unsigned long>::tuning";
        assert_eq!(short_name(&format!("lib::sum<{inner}, int*>")), "sum<policy<…>::tuning, int*>");
        let many = short_name(&format!("lib::sum<{}int>", "unsigned long, ".repeat(9)));
        assert_eq!(many, "sum<unsigned long, unsigned long, unsigned long, …>");
        assert_eq!(short_name(&"k".repeat(99)), "k".repeat(59) + "…");
    }

    #[test]
    fn a_long_name_with_a_lambda_names_the_function_that_holds_it() {
        let lambda = "{lambda()#1}::operator()() const::{lambda(float, float, float, float)#1}";
        let of = |holder: &str| short_name(&format!("lib::each<4, lib::{holder}::{lambda}, int>"));
        assert_eq!(of("erf_kernel(lib::Tensor<int>&, int)"), "each<λ in erf_kernel>");
        assert_eq!(of("sum<float, int>::operator()(lib::Tensor&) const"), "each<λ in sum>");
    }

    #[test]
    fn mangled_names_are_found_by_their_source_names() {
        let names =
            ["_Z5saxpyifPfS_", "_Z6reduceILi256EEvPf", "_Z6reduceILi512EEvPf", "_ZN3lab4scanEPi"].map(String::from);
        let find = |name| find_named("kernel", name, &names, |name| name).map_err(|error| error.to_string());
        assert_eq!(find("saxpy"), Ok(&names[0]));
        assert_eq!(find("reduce<512>"), Ok(&names[2]));
        assert_eq!(find("scan"), Ok(&names[3]));
        assert!(find("reduce").unwrap_err().contains("more than one kernel"));
        assert!(find("saxy").unwrap_err().contains("did you mean `saxpy`?"));
    }
}
