//! Mistakes are shown at their line, and no text makes the reader panic or overflow its stack.

use rand_pcg::Pcg32;
use rand_pcg::rand_core::Rng;

use super::{HEADER, module, run, try_run};

#[test]
fn a_mistake_is_shown_at_its_line() {
    for (body, message) in [
        ("add.u32 a, a, missing;", "`missing` is not declared"),
        ("add.u32 a, a;", "takes 3 operands"),
        ("add.u32 a, a, 1", "expected `;`"),
        ("add a, a, 1;", "needs a type"),
        ("add.u64 x, x, a;", "`a` cannot be read as `.u64`"),
        ("bra nowhere;", "`nowhere` is not a label"),
        ("twice: twice:", "defined twice"),
        ("@a ret;", "`a` cannot be read as `.pred`"),
        (".shared .align 3 .b8 odd[4];", "not a power of two"),
        (".shared .b32 cell<4>;", "a range of names is modelled only for `.reg` and `.param`"),
        (".global .b8 late[2][1 << 28] = {{1}, {1}};", "past 256 MiB of initialised variables"),
        ("/* never closed", "this comment lacks its `*/`"),
        (&format!(".pragma {};", "/* ".repeat(100_000)), "this comment lacks its `*/`"),
        (&format!("mov.b32 a, r{};", "1".repeat(1_000_000)), "is not declared"),
    ] {
        let error = try_run(module("", body), 1).unwrap_err();
        assert!(error.contains(message) && error.contains("k.ptx:4"), "{body}: {error}");
    }
}

#[test]
fn all_unsupported_instructions_are_refused_at_once_and_only_at_launch() {
    let body = "vadd.u32.u32.u32 a, a, a;\nistypep.texref p, a;\nadd.u32.sideways a, a, 1;";
    let error = try_run(module("", body), 1).unwrap_err();
    for (line, text) in (4..).zip(body.lines()) {
        assert!(error.contains(&format!("k.ptx:{line}")) && error.contains(text.trim_end_matches(';')), "{error}");
    }
    assert_eq!(run(".entry other() { brkpt.now; }", "").1[31], 31);
}

#[test]
fn an_operation_that_its_instruction_or_type_lacks_is_refused() {
    for (body, name) in [
        ("redux.sync.cas.b32 a, a, -1;", "`.cas` on `redux`"),
        ("atom.global.inc.f32 a, [x], a;", "`atom.f32`"),
        ("mul24.hi.u64 x, x, x;", "`mul24.u64`"),
    ] {
        let error = try_run(module("", body), 1).unwrap_err();
        assert!(error.contains(name), "{body}: {error}");
    }
}

#[test]
fn deep_nesting_is_refused_and_long_chains_are_not() {
    for body in [
        "{".repeat(100_000),
        format!("mov.b32 a, {}1;", "(".repeat(100_000)),
        format!("mov.b32 a, {}1;", "-".repeat(100_000)),
    ] {
        assert!(try_run(module("", &body), 1).unwrap_err().contains("nested more than"));
    }
    let branches: String =
        (0..3000).map(|at| format!("setp.eq.u32 p, a, {at}; @p bra l{at}; add.u32 b, b, 1; l{at}:")).collect();
    assert_eq!(run("", &format!("mov.b32 b, 0; {branches} mov.b32 a, b;")).1, [2999; 32]);
    let calls: String = (1..300).map(|at| format!(".func f{at}() {{ call f{}; }}", at - 1)).collect();
    let outcome = try_run(module(&format!(".func f0() {{ trap; }} {calls}"), "call f299;"), 1);
    assert!(outcome.unwrap_err().contains("traps"));
}

#[test]
fn parameters_past_the_limits_are_refused() {
    let declarations = ".param .b8 block[16384];".repeat(1100);
    assert!(try_run(module("", &declarations), 1).unwrap_err().contains("passes the limit of 4194304 values"));
    let call = ".param .b8 block[16384]; mov.u64 x, f; call x, (block);";
    let error = try_run(module(".func f(.param .b8 block[16384]) {}", call), 1).unwrap_err();
    assert!(error.contains("more than 2048 values at once"), "{error}");
}

/// `MUTANTS=N` tries more.
#[test]
fn damaged_modules_run_or_are_refused() {
    let sources = ["gemm_mma", "gemm_wmma", "histogram", "local_stack", "softmax", "producer_consumer", "mandelbrot"];
    let sources = sources.map(|name| std::fs::read_to_string(format!("scenarios/listings/{name}.sm_90.ptx")).unwrap());
    let is_break = |character: char| " \t\n.,;[]{}".contains(character);
    let sources: Vec<Vec<_>> = sources.iter().map(|text| text.split_inclusive(is_break).collect()).collect();
    let (mut random, mut accepted) = (Pcg32::new(1, 1), 0);
    let mutants = std::env::var("MUTANTS").map_or(300, |count| count.parse().unwrap());
    for _ in 0..mutants {
        let mut below = |bound: usize| random.next_u32() as usize % bound;
        let mut words = sources[below(sources.len())].clone();
        let (at, donor) = (below(words.len()), &sources[below(sources.len())]);
        // A word that ends as the old one did is likelier to get past the parser.
        let fitting = donor
            .iter()
            .cycle()
            .skip(below(donor.len()))
            .take(200)
            .find(|word| word.chars().last() == words[at].chars().last());
        words[at] = fitting.unwrap_or(&"");
        let error = try_run(words.concat(), 1).unwrap_err();
        accepted += usize::from(error.contains("unknown kernel `k`"));
    }
    assert!((1..mutants).contains(&accepted), "{accepted} of {mutants} were read");
    assert!(try_run(HEADER, 1).is_err() && try_run([0xff, 0, 7], 1).is_err());
}

#[test]
fn what_is_not_modelled_fails_only_the_kernel_that_uses_it() {
    let others = [
        ".global .surfref surface; .entry other() { .reg .b64 x; mov.u64 x, surface; }",
        ".entry other() .reqnctapercluster 2, 1, 1 { ret; }",
        ".entry other() { .reg .b32 a; mov.b32 a, ? 3; }",
        ".func unused() { wgmma.fence.sync.aligned; ret; }",
    ];
    for other in others {
        assert!(try_run(module(other, ""), 32).is_ok(), "{other}");
    }
    let refusal =
        try_run(module(".global .surfref surface;", "mov.u64 x, surface; st.global.u64 [own], x;"), 1).unwrap_err();
    assert!(refusal.contains("surface"), "{refusal}");
}

#[test]
fn the_version_and_the_target_are_checked() {
    let with = |from, to| try_run(module("", "").replace(from, to), 32).map(drop);
    assert_eq!(with("sm_90", "sm_90a").and(with("8.4", "9.0")), Ok(()));
    for (from, to) in [("8.4", "12.0"), ("sm_90", "sm_100a"), ("sm_90", "banana")] {
        assert!(with(from, to).is_err_and(|refusal| refusal.contains("k.ptx:1") && refusal.contains(to)), "{to}");
    }
}
