//! Gives a stand-in its functions, each of which hands its name and raw arguments to the crate's `forward`.

/// Passed by value, this is the top of the caller's stack, whatever the function's real arguments.
#[repr(C)]
struct Stack([u64; 10]);

#[inline(never)]
fn gather(name: &str, registers: [u64; 6], stack: &Stack) -> u64 {
    super::forward(name, &core::array::from_fn(|index| *registers.get(index).unwrap_or_else(|| &stack.0[index - 6])))
}

macro_rules! export {
    ($($name:ident)*) => {
        #[allow(dead_code, reason = "only the driver's functions are looked up")]
        pub fn address_of(name: &[u8]) -> u64 {
            let all = [$((stringify!($name), $name as *const ()),)*];
            all.iter().find(|(known, _)| known.as_bytes() == name).map_or(0, |&(_, function)| function as u64)
        }
    $(
        // SAFETY: these are the names of the library that this one is there to replace.
        #[unsafe(no_mangle)]
        extern "C" fn $name(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, stack: Stack) -> u64 {
            gather(stringify!($name), [a, b, c, d, e, f], &stack)
        }
    )*};
}

include!(env!("EXPORTS"));
