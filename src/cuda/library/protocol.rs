//! What the library and the simulator say to each other.
//!
//! A process first opens its *lifeline* with a [`Kind::Join`]. That connection carries its callbacks, and closes when it
//! ends. Calls have connections of their own, so that threads do not wait for each other: the library sends a
//! [`Kind::Call`], then does as it is told until a message ends the call.

use std::io::{self, Read, Write};

/// The environment variable that holds the path of the simulator's socket.
pub const SOCKET_VARIABLE: &str = "WARPLOOM_SOCKET";

/// The number of the thread that runs callbacks.
pub const CALLBACK_THREAD: u64 = u64::MAX;

/// In place of the runtime's major version, in a call of the driver.
pub const DRIVER: u64 = 0;

/// A call's arguments as x86-64 passes them: six registers, then the stack.
/// The upper half of a word that holds an `int` is undefined.
pub type Words = [u64; 16];

/// Each kind's two values, and its bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Process id; after a fork, the parent's number and whether it had used the device. A
    /// [`Kind::Return`] gives the process its number.
    Join,
    /// The numbers of the thread and its process; the runtime's version, the [`Words`], then the function's name.
    Call,
    /// The library's reply to a message that asks for one.
    Answer,
    /// Address and length. The answer has the bytes.
    Read,
    /// Address of a C string. The answer has its bytes.
    ReadText,
    /// Address; the bytes to put there.
    Write,
    /// Bytes to keep for ever. The answer has their address.
    Keep,
    /// Address and length; the path of a file to map there. The answer has the address.
    Map,
    /// Address and length.
    Unmap,
    /// File descriptor 1 or 2; the text.
    Print,
    /// Starts the thread that runs callbacks.
    Serve,
    /// Ends the call with a value, and says whether the process has used the device.
    Return,
    /// A callback; its three arguments. The answer says that it has returned.
    Invoke,
    /// Ends the process.
    Exit,
    /// The name of a function of the driver. The answer has its address, or 0.
    Find,
    /// The answer has the path of the library or program that made the call.
    NameCaller,
}

/// What comes before a message's bytes.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub kind: Kind,
    pub values: [u64; 2],
    pub length: usize,
}

pub fn send(mut to: impl Write, kind: Kind, [first, second]: [u64; 2], bytes: &[u8]) -> io::Result<()> {
    to.write_all([kind as u64, first, second, bytes.len() as u64].map(u64::to_le_bytes).as_flattened())?;
    to.write_all(bytes)
}

pub fn receive(mut from: impl Read) -> io::Result<Header> {
    use Kind::*;
    let mut words = [[0; 8]; 4];
    from.read_exact(words.as_flattened_mut())?;
    let [kind, first, second, length] = words.map(u64::from_le_bytes);
    let kinds = [
        Join, Call, Answer, Read, ReadText, Write, Keep, Map, Unmap, Print, Serve, Return, Invoke, Exit, Find,
        NameCaller,
    ];
    let kind = kinds.into_iter().find(|&known| known as u64 == kind).ok_or(io::ErrorKind::InvalidData)?;
    Ok(Header { kind, values: [first, second], length: length as usize })
}

impl Header {
    /// Reads the bytes that follow it.
    pub fn bytes(&self, from: impl Read) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(self.length)?;
        let complete = from.take(self.length as u64).read_to_end(&mut bytes)? == self.length;
        if complete { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }
}
