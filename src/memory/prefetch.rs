//! A hint to the host's caches. The simulated state is far larger than they are.

/// Starts loading what lies at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch neither reads nor faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    let _ = address;
}

/// Starts loading all of `value`.
#[inline(always)]
pub fn prefetch_all<T>(value: &T) {
    (0..size_of::<T>()).step_by(64).for_each(|offset| prefetch(std::ptr::from_ref(value).wrapping_byte_add(offset)));
}
