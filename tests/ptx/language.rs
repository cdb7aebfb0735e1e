//! Scopes, directives, variables and calls.

use warploom::Simulation;

use super::{by_lane, module, run, try_run};

#[test]
fn an_inner_scope_hides_registers_and_labels() {
    let scope = "{ .reg .b32 b; mov.b32 b, 7; bra skip; mov.b32 b, 0; skip: add.u32 a, a, b; }";
    assert_eq!(run("", &format!("mov.b32 b, 100; {scope} {scope} add.u32 a, a, b;")).1, by_lane(|lane| lane + 114));
}

#[test]
fn a_comment_ends_at_its_first_closing_mark() {
    let body = format!("/**/ add.u32 a, /*/ // {} ***/ a, 1; // /*", "* /\n".repeat(100_000));
    assert_eq!(run("", &body).1, by_lane(|lane| lane + 1));
}

#[test]
fn variables_start_with_their_values_and_may_point_at_one_another() {
    let prelude = ".global .u32 table[2][2] = {{10, 20}, {30}}; .global .u64 third = generic(table) + 8; \
                   .const .s16 narrow[] = {-2, 3 * (1 << 2)}; .const .f32 half = 0.5;";
    let body = "ld.global.u64 x, [third]; ld.u32 a, [x]; ld.const.s16 b, [narrow]; add.s32 a, a, b; \
                ld.const.u16 b, [narrow + 2]; add.s32 a, a, b; ld.const.b32 b, [half]; add.s32 a, a, b;";
    assert_eq!(run(prelude, body).1, [40 + 0.5_f32.to_bits(); 32]);
}

#[test]
fn dynamic_shared_memory_follows_the_static() {
    let body = ".shared .u8 few[5]; mov.u32 b, few; mov.u32 c, more; st.shared.u32 [more + 252], a; sub.u32 a, c, b;";
    assert_eq!(run(".extern .shared .align 16 .b8 more[];", body).1, [16; 32]);
}

#[test]
fn a_kernel_as_triton_writes_it_runs() {
    let text = r#"
        .version 8.4
        .target sm_90a
        .address_size 64
        .extern .shared .align 16 .b8 global_smem[];
        .visible .entry k(.param .u64 .ptr .global .align 1 k_param_0) .reqntid 32, 1, 1 .maxnreg 40
        {
            .reg .pred %p<2>; .reg .b32 %r<4>; .reg .b64 %rd<4>;
            .loc 1 5 0
        $L__func_begin0:
            ld.param.b64 %rd1, [k_param_0];
            .loc 1 7 28, function_name $L__info_string0, inlined_at 1 5 0
            mov.u32 %r1, %tid.x; setp.lt.s32 %p1, %r1, 20; mul.wide.s32 %rd2, %r1, 4; add.s64 %rd3, %rd1, %rd2;
            // begin inline asm
            mov.u32 %r2, 0x0;
            @%p1 ld.global.L1::evict_last.b32 { %r2 }, [ %rd3 + 4 ];
            bar.sync 0;
            st.global.b32 [ %rd3 + 0 ], { %r2 };
            ret;
        $L__func_end0:
        }
        .file 1 "/home/a/kernel.py"
        .section .debug_abbrev { .b8 1 .b8 17 }
        .section .debug_info { .b32 .debug_abbrev
        .b64 $L__func_begin0 }
        .section .debug_macinfo { }"#;
    let expected = by_lane(|lane| if lane < 20 { lane + 1 } else { 0 });
    assert_eq!(try_run(text, 32).unwrap().1[..32], expected);
    assert_eq!(try_run(text.replace('\n', "\r"), 32).unwrap().1[..32], expected);
    assert_eq!(try_run(format!("\u{feff}{}", text.replace('\n', "\r\n")), 32).unwrap().1[..32], expected);
    assert!(try_run(text, 64).unwrap_err().contains("32"));
}

#[test]
fn recursion_keeps_each_activations_registers_predicates_and_frame() {
    let prelude = ".func (.reg .b32 sum) fibonacci(.reg .b32 n) { .local .u32 kept; .reg .b32 m; .reg .pred small, odd; \
        mov.b32 sum, n; setp.lt.u32 small, n, 2; @small ret; st.volatile.local.u32 [kept], n; \
        and.b32 m, n, 1; setp.ne.u32 odd, m, 0; sub.u32 m, n, 1; call (sum), fibonacci, (m); \
        ld.volatile.local.u32 m, [kept]; sub.u32 m, m, 2; call (m), fibonacci, (m); \
        @odd add.u32 sum, sum, m; @!odd add.u32 sum, m, sum; }";
    let results = run(prelude, "and.b32 b, a, 7; call (b), fibonacci, (b); mad.lo.u32 a, a, 100, b;").1;
    assert_eq!(results, by_lane(|lane| 100 * lane + [0, 1, 1, 2, 3, 5, 8, 13][lane as usize % 8]));
}

#[test]
fn endless_recursion_overflows_the_stack_of_the_simulated_thread() {
    let prelude = ".func (.reg .b32 n) deeper(.reg .b32 m) { call (n), deeper, (m); add.u32 n, n, m; }";
    let error = try_run(module(prelude, "call (a), deeper, (a);"), 1).unwrap_err();
    assert!(error.contains("stack"), "{error}");
}

#[test]
fn the_hand_written_scenario_measures_a_bank_conflict() {
    let simulation = Simulation::open("scenarios/hand-written/stride.toml").unwrap();
    let (report, buffers) = simulation.threads(1).run_and_read(&["apart", "together"]).unwrap();
    assert!(report.passed(), "{report}");
    let [apart, together] = [0, 1].map(|index| bytemuck::pod_read_unaligned::<u32>(&buffers[index]));
    assert!(together >= apart + 31, "32 passes took {together} cycles, and one {apart}");
}
