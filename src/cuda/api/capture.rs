//! Streams that put their work into a graph.

use std::collections::BTreeMap;

use super::graph::Graph;
use super::tasks::Task;
use super::{Call, Calls};
use crate::cuda::error::{Error, Outcome, require};

pub const CALLS: Calls = &[
    ("cudaStreamBeginCapture cuStreamBeginCapture_v2", |call, [stream, mode, ..]| {
        call.begin_capture(stream, mode as u32)
    }),
    ("cudaStreamEndCapture cuStreamEndCapture", |call, [stream, out, ..]| call.end_capture(stream, out)),
    ("cudaStreamIsCapturing cuStreamIsCapturing", |call, [stream, out, ..]| {
        call.describe_capture(stream, [out, 0, 0, 0, 0])
    }),
    ("cudaStreamGetCaptureInfo_v2 cuStreamGetCaptureInfo_v2", |call, [stream, status, id, graph, last, count, ..]| {
        call.describe_capture(stream, [status, id, graph, last, count])
    }),
    ("cudaStreamGetCaptureInfo cudaStreamGetCaptureInfo_v3 cuStreamGetCaptureInfo_v3", |call, words| {
        let [stream, status, id, graph, last, edges, count, ..] = words;
        call.describe_capture(stream, [status, id, graph, last, count]).and(call.host.offer(edges, 0_u64))
    }),
    ("cudaThreadExchangeStreamCaptureMode cuThreadExchangeStreamCaptureMode", |call, [place, ..]| {
        let mode = Some(call.host.get(place)?).filter(|&mode| mode <= RELAXED).ok_or(Error::InvalidValue)?;
        call.host.put(place, std::mem::replace(&mut call.thread().capture_mode, mode))
    }),
];

/// Values of `cudaStreamCaptureMode`.
const GLOBAL: u32 = 0;
const RELAXED: u32 = 2;

pub struct Capture {
    /// The number of the stream that began it.
    origin: usize,
    thread: u64,
    mode: u32,
    is_invalid: bool,
    /// By the number of each stream that takes part: the nodes that its next one follows.
    last: BTreeMap<usize, Vec<u64>>,
    /// Whether any of them takes turns with the legacy stream.
    is_blocking: bool,
}

/// What an event stands for that was recorded in a capture.
#[derive(Clone)]
pub struct CapturedEvent {
    graph: u64,
    nodes: Vec<u64>,
}

impl Call<'_, '_> {
    /// The graph that a stream fills, if any.
    fn captured_graph(&mut self, stream: u64) -> Outcome<Option<u64>> {
        let number = self.stream_number(stream)?;
        let mut captures = self.process.graphs.captures.iter();
        Ok(captures.find(|(_, capture)| capture.last.contains_key(&number)).map(|(&graph, _)| graph))
    }

    /// Likewise, with the nodes that the next one follows. Fails if the capture has been spoilt.
    fn frontier(&mut self, stream: u64) -> Outcome<Option<(u64, &mut Vec<u64>)>> {
        let (Some(graph), number) = (self.captured_graph(stream)?, self.stream_number(stream)?) else {
            return Ok(None);
        };
        let capture = &mut self.process.graphs.captures[&graph];
        require(!capture.is_invalid, Error::StreamCaptureInvalidated)?;
        Ok(capture.last.get_mut(&number).map(|last| (graph, last)))
    }

    /// Says whether the stream has taken the task into a graph.
    pub(super) fn capture(&mut self, stream: u64, task: &Task) -> Outcome<bool> {
        if self.frontier(stream)?.is_none() {
            return Ok(false);
        }
        let node = self.new_handle();
        let Some((graph, last)) = self.frontier(stream)? else { return Ok(false) };
        let after = std::mem::replace(last, vec![node]);
        self.process.graphs.add(graph, node, after, task.clone()).map(|()| true)
    }

    pub(super) fn capture_event(&mut self, stream: u64) -> Outcome<Option<CapturedEvent>> {
        Ok(self.frontier(stream)?.map(|(graph, last)| CapturedEvent { graph, nodes: last.clone() }))
    }

    /// Has a stream follow a captured event, and so take part in its capture.
    pub(super) fn join_capture(&mut self, stream: u64, CapturedEvent { graph, nodes }: CapturedEvent) -> Outcome {
        if self.captured_graph(stream)?.is_some_and(|own| own != graph) {
            return self.spoil(|&filled, _| filled == graph, Error::StreamCaptureMerge);
        }
        let (number, is_blocking) = (self.stream_number(stream)?, self.is_blocking(stream)?);
        let capture = self.process.graphs.captures.get_mut(&graph).ok_or(Error::InvalidValue)?;
        capture.is_blocking |= is_blocking;
        let last = capture.last.entry(number).or_default();
        // A node that another of them follows adds nothing.
        let all = &self.process.graphs.editable[&graph].nodes;
        let mut joined = std::mem::take(last);
        joined.extend(Vec::from_iter(nodes.into_iter().filter(|node| !joined.contains(node))));
        last.extend(joined.iter().filter(|node| !joined.iter().any(|other| all[other].after.contains(node))));
        Ok(())
    }

    /// Fails, and spoils the capture, if a stream cannot do anything for real now.
    pub(super) fn refuse_if_captured(&mut self, stream: u64, error: Error) -> Outcome {
        if self.process.graphs.captures.is_empty() {
            return Ok(());
        }
        let number = self.stream_number(stream)?;
        self.frontier(stream)?;
        self.spoil(|_, capture| capture.last.contains_key(&number), error)?;
        self.spoil(|_, capture| number == 0 && capture.is_blocking, Error::StreamCaptureImplicit)
    }

    pub(super) fn refuse_captured_event(&mut self, event: &CapturedEvent) -> Outcome {
        self.spoil(|&graph, _| graph == event.graph, Error::CapturedEvent)
    }

    /// For a call that a graph could not repeat. Unless it is refused `always`, the modes of capture say whether it is.
    pub(super) fn refuse_while_capturing(&mut self, always: bool) -> Outcome {
        let (thread, mode) = (self.request.thread, self.thread().capture_mode);
        let forbids = |capture: &Capture| match capture.thread == thread {
            true => mode != RELAXED && capture.mode != RELAXED,
            false => mode == GLOBAL && capture.mode == GLOBAL,
        };
        self.spoil(|_, capture| always || forbids(capture), Error::StreamCaptureUnsupported)
    }

    /// Fails if there are such captures.
    fn spoil(&mut self, is_hit: impl Fn(&u64, &Capture) -> bool, error: Error) -> Outcome {
        let hit = self.process.graphs.captures.iter_mut().filter(|(graph, capture)| is_hit(graph, capture));
        require(hit.map(|(_, capture)| capture.is_invalid = true).count() == 0, error)
    }

    fn begin_capture(&mut self, stream: u64, mode: u32) -> Outcome {
        let (origin, is_blocking) = (self.stream_number(stream)?, self.is_blocking(stream)?);
        require(mode <= RELAXED, Error::InvalidValue).and(require(origin != 0, Error::StreamCaptureUnsupported))?;
        require(self.captured_graph(stream)?.is_none(), Error::IllegalState)?;
        let (graph, thread, last) = (self.new_handle(), self.request.thread, [(origin, Vec::new())].into());
        self.process.graphs.editable.insert(graph, Graph::default());
        self.process
            .graphs
            .captures
            .insert(graph, Capture { origin, thread, mode, is_invalid: false, last, is_blocking });
        Ok(())
    }

    fn end_capture(&mut self, stream: u64, out: u64) -> Outcome {
        let (graph, number) = (self.captured_graph(stream)?.ok_or(Error::IllegalState)?, self.stream_number(stream)?);
        self.host.offer(out, 0_u64)?;
        self.spoil(|&filled, capture| filled == graph && capture.origin != number, Error::StreamCaptureUnmatched)?;
        let graphs = &mut self.process.graphs;
        let Some(capture) = graphs.captures.shift_remove(&graph) else { return Err(Error::IllegalState) };
        let followed = Vec::from_iter(graphs.editable[&graph].edges().map(|(from, _)| from));
        let is_joined = |node: &u64| capture.last[&number].contains(node) || followed.contains(node);
        let outcome =
            require(capture.thread == self.request.thread || capture.mode == RELAXED, Error::StreamCaptureWrongThread)
                .and(require(!capture.is_invalid, Error::StreamCaptureInvalidated))
                .and(require(capture.last.values().flatten().all(is_joined), Error::StreamCaptureUnjoined));
        outcome.inspect_err(|_| _ = graphs.destroy(graph)).and_then(|()| self.host.offer(out, graph))
    }

    fn describe_capture(&mut self, stream: u64, [status, id, out, last, count]: [u64; 5]) -> Outcome {
        let Some(graph) = self.captured_graph(stream)? else { return self.host.put(status, 0_u32) };
        self.host.put(status, 1 + u32::from(self.process.graphs.captures[&graph].is_invalid))?;
        let Ok(Some((_, nodes))) = self.frontier(stream) else { return Ok(()) };
        let nodes = nodes.clone();
        [(id, graph), (out, graph), (count, nodes.len() as u64)]
            .into_iter()
            .try_for_each(|(out, value)| self.host.offer(out, value))?;
        if last == 0 { Ok(()) } else { self.host.put(last, self.host.keep(bytemuck::cast_slice(&nodes))?) }
    }
}
