//! A process of the program, as the simulator reaches it: its calls, its memory and its output.

use std::io;
use std::ops::Range;
use std::os::unix::net::UnixStream;

use bytemuck::Pod;

use super::error::{Error, Outcome, require};
use super::protocol::{self, DRIVER, Header, Kind, Words};

pub const PAGE_BYTES: u64 = 4096;
/// Linux maps nothing this low, so such an address is a null pointer with an offset.
const LOWEST_ADDRESS: u64 = PAGE_BYTES;

pub struct Host(pub UnixStream);

/// What a connection brings.
pub enum Message {
    Join(Identity),
    Call(Box<Request>),
    CallbackReturned,
}

pub struct Identity {
    pub id: u64,
    /// The number of the process that it was forked from, and whether that had used the device.
    pub parent: Option<(u64, bool)>,
}

/// A call, as it arrives.
pub struct Request {
    pub name: String,
    /// The major version of the runtime that it is a call of, unless it is one of the driver.
    pub runtime: Option<u64>,
    pub words: Words,
    pub thread: u64,
    pub process: u64,
}

#[derive(Clone, Copy)]
pub enum Output {
    Standard = 1,
    Errors = 2,
}

impl Host {
    pub fn next_message(&self) -> io::Result<Message> {
        let header = protocol::receive(&self.0)?;
        let ([first, second], bytes) = (header.values, header.bytes(&self.0)?);
        match (header.kind, bytes.split_at_checked(size_of::<(u64, Words)>())) {
            (Kind::Join, _) => {
                let parent =
                    bytemuck::try_pod_read_unaligned(&bytes).ok().map(|[number, used]: [u64; 2]| (number, used != 0));
                Ok(Message::Join(Identity { id: first, parent }))
            }
            (Kind::Call, Some((words, name))) => {
                let [runtime, words @ ..]: [u64; 17] = bytemuck::pod_read_unaligned(words);
                let (name, runtime) =
                    (String::from_utf8_lossy(name).into_owned(), (runtime != DRIVER).then_some(runtime));
                Ok(Message::Call(Box::new(Request { name, runtime, words, thread: first, process: second })))
            }
            (Kind::Answer, _) => Ok(Message::CallbackReturned),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    pub fn end_call(&self, value: u64, has_used_device: bool) -> Outcome {
        self.tell(Kind::Return, [value, has_used_device.into()], &[])
    }

    pub fn end_process(&self) -> Outcome {
        self.tell(Kind::Exit, [0; 2], &[])
    }

    pub fn start_callback_thread(&self) -> Outcome {
        self.tell(Kind::Serve, [0; 2], &[])
    }

    /// On a lifeline.
    pub fn invoke(&self, function: u64, arguments: [u64; 3]) -> Outcome {
        self.tell(Kind::Invoke, [function, 0], bytemuck::bytes_of(&arguments))
    }

    /// Returns when the process has done all that it was told.
    pub fn settle(&self) -> Outcome {
        self.read(LOWEST_ADDRESS, 0).map(drop)
    }

    pub fn read(&self, address: u64, length: u64) -> Outcome<Vec<u8>> {
        require(address >= LOWEST_ADDRESS, Error::InvalidValue)?;
        Ok(self.ask(Kind::Read, [address, length], &[])?.1)
    }

    pub fn get<T: Pod>(&self, address: u64) -> Outcome<T> {
        bytemuck::try_pod_read_unaligned(&self.read(address, size_of::<T>() as u64)?).map_err(|_| Error::Unknown)
    }

    pub fn text(&self, address: u64) -> Outcome<String> {
        require(address >= LOWEST_ADDRESS, Error::InvalidValue)?;
        Ok(String::from_utf8_lossy(&self.ask(Kind::ReadText, [address, 0], &[])?.1).into_owned())
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Outcome {
        require(address >= LOWEST_ADDRESS, Error::InvalidValue)?;
        self.tell(Kind::Write, [address, 0], bytes)
    }

    pub fn put<T: Pod>(&self, address: u64, value: T) -> Outcome {
        self.write(address, bytemuck::bytes_of(&value))
    }

    /// Writes as much of a C string as there is room for.
    pub fn write_text(&self, address: u64, room: u32, text: &str) -> Outcome {
        let most = room.checked_sub(1).ok_or(Error::InvalidValue)? as usize;
        self.write(address, &[&text.as_bytes()[..text.len().min(most)], &[0]].concat())
    }

    /// Writes an answer that the program may not want.
    pub fn offer<T: Pod>(&self, address: u64, value: T) -> Outcome {
        if address == 0 { Ok(()) } else { self.put(address, value) }
    }

    pub fn list<T: Pod>(&self, address: u64, count: u64) -> Outcome<Vec<T>> {
        let bytes = count.checked_mul(size_of::<T>() as u64).ok_or(Error::InvalidValue)?;
        Ok(if bytes == 0 { Vec::new() } else { bytemuck::pod_collect_to_vec(&self.read(address, bytes)?) })
    }

    /// Gives the program bytes that live for ever, with a zero after them, and returns their address.
    pub fn keep(&self, bytes: &[u8]) -> Outcome<u64> {
        Ok(self.ask(Kind::Keep, [0; 2], &[bytes, &[0]].concat())?.0)
    }

    /// The path of the library or program that made the call.
    pub fn caller(&self) -> Outcome<String> {
        Ok(String::from_utf8_lossy(&self.ask(Kind::NameCaller, [0; 2], &[])?.1).into_owned())
    }

    /// The address in the program of one of the stand-in's functions, or 0.
    pub fn find(&self, name: &str) -> Outcome<u64> {
        Ok(self.ask(Kind::Find, [0; 2], name.as_bytes())?.0)
    }

    /// Maps a file over the pages of `range`.
    pub fn map(&self, range: Range<u64>, path: &str) -> Outcome {
        let pages = pages_of(range);
        require(self.ask(Kind::Map, pages, path.as_bytes())?.0 == pages[0], Error::MemoryAllocation)
    }

    pub fn unmap(&self, range: Range<u64>) -> Outcome {
        self.tell(Kind::Unmap, pages_of(range), &[])
    }

    pub fn print(&self, output: Output, text: &[u8]) -> Outcome {
        self.tell(Kind::Print, [output as u64, 0], text)
    }

    fn receive(&self, kind: Kind) -> io::Result<Header> {
        Some(protocol::receive(&self.0)?).filter(|header| header.kind == kind).ok_or(io::ErrorKind::InvalidData.into())
    }

    fn tell(&self, kind: Kind, values: [u64; 2], bytes: &[u8]) -> Outcome {
        Ok(protocol::send(&self.0, kind, values, bytes)?)
    }

    fn ask(&self, kind: Kind, values: [u64; 2], bytes: &[u8]) -> Outcome<(u64, Vec<u8>)> {
        self.tell(kind, values, bytes)?;
        let answer = self.receive(Kind::Answer)?;
        Ok((answer.values[0], answer.bytes(&self.0)?))
    }
}

/// The start and length of the whole pages around a range.
fn pages_of(range: Range<u64>) -> [u64; 2] {
    let start = range.start - range.start % PAGE_BYTES;
    [start, range.end.next_multiple_of(PAGE_BYTES) - start]
}
