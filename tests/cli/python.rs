//! Python scripts under `warploom exec`. `.ci/pytorch` runs those that need PyTorch.

use crate::Project;

#[test]
#[ignore = "needs the CUDA toolkit, and Numba in the `python3` of the PATH"]
fn numba_kernels_compute_what_numpy_does() {
    let project = Project::with_toolkit();
    let (ended, report) = project.copy("tests/python/numba_kernels.py").exec("python3 numba_kernels.py");
    assert_eq!((ended.status, &ended.out[..]), (0, "ok\n"), "{}", ended.error);
    let [product, count] = [0, 1].map(|launch| &report["launches"][launch]);
    assert!(product["name"].as_str().unwrap().contains("multiply") && product["shared_wavefronts"].as_u64() > Some(0));
    assert!(count["name"].as_str().unwrap().contains("count") && report["program"]["unsupported"][0].is_null());
}
