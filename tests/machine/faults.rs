//! A kernel that goes wrong stops the run, which says where and still adds up.

use warploom::{Isa, Report, StopCause};

use crate::{Scenario, assert_accounted_for};

const GUILTY: &str = "thread [37, 0, 0] of block [2, 0, 0]";

/// A file of kernels that go wrong, and how they are launched.
pub struct Source {
    pub name: &'static str,
    pub text: &'static str,
    /// The keys of a launch besides its kernel.
    pub launch: &'static str,
}

#[track_caller]
fn stops(kernel: &str, cause: StopCause, words: &[&str]) -> [Report; 2] {
    let launch = "grid = 3, block = 64, args = ['data', { i32 = 0 }]";
    Source { name: "faults.cu", text: include_str!("kernels/faults.cu"), launch }.stops(kernel, cause, words)
}

impl Source {
    /// Demands the cause, the kernel's name, its marked lines and the words, from SASS and from PTX.
    #[track_caller]
    pub fn stops(&self, kernel: &str, cause: StopCause, words: &[&str]) -> [Report; 2] {
        let launch = format!("{{ kernel = '{kernel}', {} }}", self.launch);
        let text = format!(
            "hardware = {{ sm.count = 2, interconnect.clusters = 1 }}
        buffers.data = {{ type = 'i32', count = 192 }}
        launch = [{launch}, {launch}]
        check = [{{ buffer = 'data', values = [0] }}]"
        );
        let marked = (1..).zip(self.text.lines()).filter(|(_, line)| line.ends_with(&format!("// stops: {kernel}")));
        let mut expected: Vec<String> = marked.map(|(number, _)| format!("{}:{number} ", self.name)).collect();
        expected.extend(words.iter().map(|word| word.to_string()).chain([format!("`{kernel}`")]));

        let scenario = Scenario::of(self.name, &text);
        [Isa::Sass, Isa::Ptx].map(|isa| {
            let report = scenario.simulation().isa(isa).max_cycles(100_000).run().unwrap();
            let stop = report.stopped.as_ref().unwrap_or_else(|| panic!("{kernel} did not stop as {isa}"));
            assert!(stop.cause == cause && expected.iter().all(|word| stop.message.contains(word)), "{isa}: {stop:?}");
            assert_eq!((report.launches.len(), report.checks.len()), (1, 0), "nothing runs after a stop");
            assert_accounted_for(&report);
            report
        })
    }
}

#[test]
fn an_access_out_of_bounds_names_the_nearest_buffer_and_the_distance() {
    let [sass, ptx] = stops("past_the_end", StopCause::Fault, &[GUILTY, "writes 4", "12 bytes past the end of `data`"]);
    assert!(sass.stopped.unwrap().message.contains("STG") && ptx.stopped.unwrap().message.contains("st.global"));
    stops("before_the_start", StopCause::Fault, &[GUILTY, "reads 4", "8 bytes before the start of `data`"]);
    stops("null_pointer", StopCause::Fault, &[GUILTY, "address 0x0 is in no buffer"]);
    stops("outside_shared", StopCause::Fault, &[GUILTY, "shared address", "outside the block's"]);
}

#[test]
fn other_faults_name_their_thread_and_line() {
    stops("misaligned", StopCause::Fault, &[GUILTY, "is misaligned"]);
    stops("deep_recursion", StopCause::Fault, &[GUILTY, "overflows its stack", "`sm.stack_bytes`"]);
    stops("constant_written", StopCause::Fault, &[GUILTY, "constant memory, which is read-only"]);
    stops("trapped", StopCause::Fault, &[GUILTY, "traps"]);
}

#[test]
fn a_deadlock_is_found_at_once_and_shows_who_waits_where() {
    let words = ["warp 0 of block [0, 0, 0] and 2 more: at barrier 1, where 1 of 2", "at barrier 2"];
    for report in stops("different_barriers", StopCause::Deadlock, &words) {
        assert!(report.total().active_cycles < 10_000, "{report}");
    }
}

#[test]
fn the_cycle_limit_shows_the_warp_that_still_runs() {
    for report in stops("endless", StopCause::CycleLimit, &["100000 cycles", "warp 1 of block [2, 0, 0]: running"]) {
        let counters = report.total();
        assert!((100_000..101_000).contains(&counters.active_cycles), "{report}");
        assert!(counters.sm_active_cycles >= 99_000 && counters.warp_cycles < 110_000, "one warp on one SM: {report}");
    }
}

#[test]
fn a_field_too_wide_to_print_is_a_fault() {
    let format = format!("{:?}", b"%999999999d\0");
    let ptx = format!(
        ".version 8.0 .target sm_90 .address_size 64
        .extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);
        .global .b8 format[12] = {{{}}}; .global .align 8 .b32 values[2];
        .entry wide() {{
            .reg .b64 address; .param .b64 first; .param .b64 second; .param .b32 count;
            cvta.global.u64 address, format; st.param.b64 [first], address;
            cvta.global.u64 address, values; st.param.b64 [second], address;
            call.uni (count), vprintf, (first, second);
        }}",
        format.trim_matches(['[', ']'])
    );
    let scenario = Scenario::of_ptx(&ptx, "hardware.sm.count = 1\nlaunch = [{ kernel = 'wide', grid = 1, block = 1 }]");
    let stop = scenario.simulation().run().unwrap().stopped.unwrap();
    assert!(stop.cause == StopCause::Fault && stop.message.contains("prints a field"), "{stop:?}");
}
