//! Programs that use Hopper's asynchronous units, against what a real H100 printed and counted.

use std::fs;

use serde_json::Value;

use crate::Project;

const FLAGS: &str = "-cudart shared -O2 -gencode arch=compute_90a,code=[sm_90a,compute_90a]";

/// Each prints a checksum for each of its cases.
fn prints_the_cards_checksums(name: &str) {
    let (project, path) = (Project::with_toolkit(), format!("tests/differential/hopper/{name}"));
    project.build(&format!("{path}.cu"), FLAGS);
    let card = fs::read_to_string(format!("{path}.txt")).unwrap();
    for route in ["--isa sass", "--isa ptx", "--functional"] {
        let (ended, _) = project.exec(&format!("{route} ./app"));
        let wrong = Vec::from_iter(card.lines().filter(|case| !ended.out.contains(case)));
        assert!(wrong.is_empty() && ended.status == 0, "{route}: {wrong:#?}\n{}", ended.error);
    }
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn warpgroup_products_are_the_cards_bit_for_bit() {
    prints_the_cards_checksums("products");
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn bulk_and_tensor_copies_are_the_cards() {
    prints_the_cards_checksums("copies");
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn clusters_do_as_on_the_card() {
    prints_the_cards_checksums("clusters");
}

/// Each warp overwrites B once its own wait is over, with no barrier, as some epilogues do.
#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_wait_for_products_lasts_until_the_whole_warpgroup_has_read_their_operands() {
    let source = r#"
        #include <cstdio>
        #include "hopper.cuh"
        WGMMA_RS(multiply, "m64n16k32.s32.s8.s8", int, 8, "")
        __device__ int wrong;
        template <int Pending> __global__ void reuse() {
            __shared__ alignas(128) int b[2][2][128];
            int group = threadIdx.x / 128, first[8], second[8];
            const uint32_t a[4] = {0x01010101, 0x01010101, 0x01010101, 0x01010101};
            b[group][0][threadIdx.x % 128] = b[group][1][threadIdx.x % 128] = 0x01010101;
            asm volatile("fence.proxy.async;" ::: "memory");
            __syncthreads();
            wgmma_fence();
            multiply(first, a, descriptor(b[group][0], 16, 128, 256), 0);
            wgmma_commit();
            multiply(second, a, descriptor(b[group][1], 16, 128, 256), 0);
            wgmma_commit();
            wgmma_wait<Pending>();
            *(volatile int *)&b[group][1 - Pending][threadIdx.x % 128] = 0;
            wgmma_wait<0>(first, second);
            for (int i = 0; i < 8; i++) atomicAdd(&wrong, first[i] != 32 || second[i] != 32);
        }
        __global__ void print() { printf("%d wrong", wrong); }
        int main() { reuse<0><<<2, 256>>>(); reuse<1><<<2, 256>>>(); print<<<1, 1>>>(); }"#;
    let project = Project::with_toolkit();
    project.write("reuse.cu", source).write("hopper.cuh", include_str!("../../scenarios/hopper/hopper.cuh"));
    for route in ["", "--isa ptx", "--functional", "--functional --isa ptx"] {
        let (ended, _) = project.exec(&format!("{route} reuse.cu"));
        assert_eq!(ended.out, "0 wrong", "{route}: {}", ended.error);
    }
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn tensor_maps_are_encoded_and_refused_as_by_the_driver() {
    let (project, path) = (Project::with_toolkit(), "tests/silicon/hopper/probes/tensor_map");
    let (ended, _) = project.build(&format!("{path}.cu"), FLAGS).exec("./app");
    let card = fs::read_to_string(format!("{path}.txt")).unwrap();
    assert_eq!(Vec::from_iter(ended.out.lines().map(str::trim_end)), Vec::from_iter(card.lines().map(str::trim_end)));
}

/// The bounds are the figures of docs/validation.md, rounded up.
#[test]
#[ignore = "needs the CUDA toolkit"]
fn the_programs_print_the_cards_output_and_their_cycle_error_has_not_risen() {
    let card: Value = serde_json::from_str(include_str!("../silicon/h100-hopper.json")).unwrap();
    let error = |(name, measured): (&String, &Value)| {
        let source = format!("{}/tests/silicon/hopper/{name}.cu", env!("CARGO_MANIFEST_DIR"));
        let (ended, report) = Project::with_toolkit().exec(&format!("--caches cold {source}"));
        let printed = ended.expect(0, &[name]).out;
        assert!(include_str!("../silicon/hopper/outputs.txt").contains(&printed), "{printed}");
        let [simulated, measured] = [&report, measured].map(|result| result["launches"][0]["cycles"].as_f64().unwrap());
        (simulated / measured - 1.0).abs()
    };
    let errors = Vec::from_iter(card["scenarios"].as_object().unwrap().iter().map(error));
    let (mean, worst) = (errors.iter().sum::<f64>() / errors.len() as f64, errors.iter().copied().fold(0.0, f64::max));
    assert!(errors.len() == 17 && mean <= 0.05 && worst <= 0.15, "mean {mean:.4} of {errors:.3?}");
}

#[test]
fn the_summary_the_page_and_the_trace_show_the_units() {
    let (project, scenario) =
        (Project::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/machine/kernels/hopper.toml"));
    let lines = ["cluster 2", "144 products", "Bulk copies", "between blocks"];
    project.warploom(&format!("run {scenario} --trace trace.json --html page.html")).expect(0, &lines);
    let (trace, page) = (project.read("trace.json"), project.read("page.html"));
    assert!(
        ["warpgroup products", "bulk copies, row 1", "IGMMA", "UTMALDG", "gmma"]
            .iter()
            .all(|name| trace.contains(name))
    );
    assert!(lines[1..].iter().all(|line| page.contains(line)));
}
