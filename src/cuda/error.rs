//! The error codes that Warploom gives. The driver's have the runtime's numbers, and mostly other words.

use crate::device::{Refusal, Stop};
use crate::sm::FaultKind;

pub type Outcome<T = ()> = Result<T, Error>;

/// A `cudaError_t`. It displays as `cudaGetErrorString` has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, strum::FromRepr, strum::IntoStaticStr)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
#[expect(clippy::enum_variant_names, reason = "the names are CUDA's")]
pub enum Error {
    #[error("invalid argument")]
    InvalidValue = 1,
    #[error("out of memory")]
    MemoryAllocation = 2,
    #[error("initialization error")]
    InitializationError = 3,
    #[error("invalid configuration argument")]
    InvalidConfiguration = 9,
    #[error("invalid pitch argument")]
    InvalidPitchValue = 12,
    #[error("invalid device symbol")]
    InvalidSymbol = 13,
    #[error("invalid channel descriptor")]
    InvalidChannelDescriptor = 20,
    #[error("invalid copy direction for memcpy")]
    InvalidMemcpyDirection = 21,
    #[error("linear filtering not supported for non-float type")]
    InvalidFilterSetting = 26,
    #[error("read as normalized float not supported for data type")]
    InvalidNormSetting = 27,
    #[error("__global__ function call is not configured")]
    MissingConfiguration = 52,
    #[error("invalid device function")]
    InvalidDeviceFunction = 98,
    #[error("no CUDA-capable device is detected")]
    NoDevice = 100,
    #[error("invalid device ordinal")]
    InvalidDevice = 101,
    #[error("device kernel image is invalid")]
    InvalidKernelImage = 200,
    #[error("invalid device context")]
    DeviceUninitialized = 201,
    #[error("no kernel image is available for execution on the device")]
    NoKernelImageForDevice = 209,
    #[error("limit is not supported on this architecture")]
    UnsupportedLimit = 215,
    #[error("a PTX JIT compilation failed")]
    InvalidPtx = 218,
    #[error("file not found")]
    FileNotFound = 301,
    #[error("invalid resource handle")]
    InvalidResourceHandle = 400,
    #[error("the operation cannot be performed in the present state")]
    IllegalState = 401,
    #[error("named symbol not found")]
    SymbolNotFound = 500,
    #[error("device not ready")]
    NotReady = 600,
    #[error("an illegal memory access was encountered")]
    IllegalAddress = 700,
    #[error("too many resources requested for launch")]
    LaunchOutOfResources = 701,
    #[error("context is destroyed")]
    ContextIsDestroyed = 709,
    #[error("device-side assert triggered")]
    Assert = 710,
    #[error("part or all of the requested memory range is already mapped")]
    HostMemoryAlreadyRegistered = 712,
    #[error("pointer does not correspond to a registered memory region")]
    HostMemoryNotRegistered = 713,
    #[error("an illegal instruction was encountered")]
    IllegalInstruction = 715,
    #[error("misaligned address")]
    MisalignedAddress = 716,
    #[error("unspecified launch failure")]
    LaunchFailure = 719,
    #[error("too many blocks in cooperative launch")]
    CooperativeLaunchTooLarge = 720,
    #[error("operation not permitted")]
    NotPermitted = 800,
    #[error("operation not supported")]
    NotSupported = 801,
    #[error("operation not permitted when stream is capturing")]
    StreamCaptureUnsupported = 900,
    #[error("operation failed due to a previous error during capture")]
    StreamCaptureInvalidated = 901,
    #[error("operation would result in a merge of separate capture sequences")]
    StreamCaptureMerge = 902,
    #[error("capture was not ended in the same stream as it began")]
    StreamCaptureUnmatched = 903,
    #[error("capturing stream has unjoined work")]
    StreamCaptureUnjoined = 904,
    #[error("dependency created on uncaptured work in another stream")]
    StreamCaptureIsolation = 905,
    #[error("operation would make the legacy stream depend on a capturing blocking stream")]
    StreamCaptureImplicit = 906,
    #[error("operation not permitted on an event last recorded in a capturing stream")]
    CapturedEvent = 907,
    #[error("attempt to terminate a thread-local capture sequence from another thread")]
    StreamCaptureWrongThread = 908,
    #[error(
        "the graph update was not performed because it included changes which violated constraints specific to instantiated graph update"
    )]
    GraphExecUpdateFailure = 910,
    #[error("a kernel launch error has occurred due to cluster misconfiguration")]
    InvalidClusterSize = 912,
    #[error("unknown error")]
    Unknown = 999,
}

impl Error {
    /// What `cudaGetErrorName` and `cudaGetErrorString` say of a code.
    pub fn describe(code: u32) -> [String; 2] {
        match Self::from_repr(code as usize) {
            Some(error) => [format!("cudaError{error:?}"), error.to_string()],
            None if code == 0 => ["cudaSuccess", "no error"].map(String::from),
            None => ["unrecognized error code"; 2].map(String::from),
        }
    }

    /// Likewise for `cuGetErrorName` and `cuGetErrorString`.
    pub fn describe_for_driver(code: u32) -> Option<[String; 2]> {
        if code == 0 {
            return Some(["CUDA_SUCCESS", "no error"].map(String::from));
        }
        let error = Self::from_repr(code as usize).filter(|&error| error == error.for_driver())?;
        let name = match error {
            Self::MemoryAllocation => "OUT_OF_MEMORY",
            Self::InitializationError => "NOT_INITIALIZED",
            Self::InvalidKernelImage => "INVALID_IMAGE",
            Self::DeviceUninitialized => "INVALID_CONTEXT",
            Self::NoKernelImageForDevice => "NO_BINARY_FOR_GPU",
            Self::InvalidResourceHandle => "INVALID_HANDLE",
            Self::SymbolNotFound => "NOT_FOUND",
            Self::LaunchFailure => "LAUNCH_FAILED",
            _ => error.into(),
        };
        Some([format!("CUDA_ERROR_{name}"), error.to_string()])
    }

    /// The driver lacks some of the runtime's codes.
    pub fn for_driver(self) -> Self {
        match self {
            Self::InvalidSymbol | Self::InvalidDeviceFunction => Self::SymbolNotFound,
            _ if (Self::InvalidConfiguration as u32..Self::NoDevice as u32).contains(&(self as u32)) => {
                Self::InvalidValue
            }
            _ => self,
        }
    }

    /// The code that every call gives after a kernel's fault.
    pub fn after(stop: &Stop) -> Self {
        match stop.fault {
            Some(FaultKind::IllegalAddress) => Self::IllegalAddress,
            Some(FaultKind::Misaligned) => Self::MisalignedAddress,
            Some(FaultKind::IllegalInstruction) => Self::IllegalInstruction,
            Some(FaultKind::Assertion) => Self::Assert,
            Some(FaultKind::Unmodelled) => Self::NotSupported,
            Some(FaultKind::Other) | None => Self::LaunchFailure,
        }
    }
}

/// Fails with `error` unless `holds`.
pub fn require(holds: bool, error: Error) -> Outcome {
    if holds { Ok(()) } else { Err(error) }
}

impl From<Refusal> for Error {
    fn from(_: Refusal) -> Self {
        Self::InvalidValue
    }
}

/// The program has gone, so nobody reads the code.
impl From<std::io::Error> for Error {
    fn from(_: std::io::Error) -> Self {
        Self::Unknown
    }
}
