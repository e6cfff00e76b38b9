//! Hands a member's frames to those who see it and have asked for them. A stream crosses each link
//! between routers at most once, and only while someone beyond that link wants it.

use std::collections::btree_map::{BTreeMap, Entry};

use freshwire::stream::{Config, Frame, Info, Item, Offer, Reader, WriteError, Writer};

use super::peer::PeerId;
use super::{Router, Token};
use crate::stream_name::StreamName;
use crate::wire::Record;
use crate::{Refusal, RefusalKind};

const MAX_SUBSCRIPTIONS_PER_MEMBER: usize = 1024;
const FRAMES_PER_TURN: usize = 16;

/// One stream, from the first wish for it or its arrival until neither is left.
#[derive(Default)]
pub(super) struct Tap {
    /// The peers that want it, each with its share of the pipe if it is served.
    subscribers: BTreeMap<PeerId, Option<Offer>>,
    /// The router that has been asked for it.
    asked: Option<PeerId>,
    pipe: Option<usize>,
}

pub(super) struct Pipe {
    stream: StreamName,
    source: PeerId,
    reader: Reader,
    writer: Writer,
}

impl Router {
    pub(super) fn subscribe(&mut self, id: PeerId, stream: StreamName, is_on: bool) {
        let subscribers = &mut self.taps.entry(stream.clone()).or_default().subscribers;
        let peer = &mut self.peers[id];
        if !is_on {
            peer.subscriptions -= usize::from(subscribers.remove(&id).is_some());
        } else if let (Some(member), MAX_SUBSCRIPTIONS_PER_MEMBER..) =
            (peer.member(), peer.subscriptions)
        {
            let text = format!(
                "a member may subscribe to {MAX_SUBSCRIPTIONS_PER_MEMBER} streams; drop some"
            );
            let member = member.clone();
            self.refuse(id, &member, RefusalKind::OverQuota.because(text));
        } else if let Entry::Vacant(new) = subscribers.entry(id) {
            new.insert(None);
            peer.subscriptions += 1;
        }
        self.review_tap(&stream);
    }

    /// Dropping `reader` refuses the stream.
    pub(super) fn take_stream(&mut self, id: PeerId, reader: Reader) {
        if let Some(member) = self.peers[id].member().cloned() {
            let open = self.pipes.iter().filter(|(_, pipe)| pipe.source == id);
            let others = open.filter(|(_, pipe)| *pipe.stream.name != *reader.name()).count();
            let checked = self.quota.check_stream(others + 1, reader.info());
            let stream = checked.and_then(|()| StreamName::new(&member, reader.name()));
            let piped = stream.and_then(|stream| self.lay_pipe(id, stream, reader));
            return piped.unwrap_or_else(|refusal| self.refuse(id, &member, refusal));
        }
        let is_asked =
            |stream: &StreamName| self.taps.get(stream).is_some_and(|t| t.asked == Some(id));
        if let Some(stream) = StreamName::parse(reader.name()).filter(is_asked)
            && let Err(refusal) = self.lay_pipe(id, stream, reader)
        {
            tracing::warn!(%refusal, "dropped a stream");
        }
    }

    fn lay_pipe(
        &mut self,
        source: PeerId,
        stream: StreamName,
        mut reader: Reader,
    ) -> Result<(), Refusal> {
        let writer = Writer::new(&onward(&stream, reader.info()), &self.options);
        let writer = writer.map_err(|error| RefusalKind::Other.because(error.to_string()))?;
        self.remove_pipe(&stream);
        self.waits.insert(Token::Pipe(self.pipes.vacant_key()).into(), &mut reader);
        let pipe = self.pipes.insert(Pipe { stream: stream.clone(), source, reader, writer });
        self.taps.entry(stream.clone()).or_default().pipe = Some(pipe);
        self.review_tap(&stream);
        Ok(())
    }

    fn remove_pipe(&mut self, stream: &StreamName) {
        if let Some(tap) = self.taps.get_mut(stream)
            && let Some(pipe) = tap.pipe.take()
        {
            self.pipes.remove(pipe).writer.finish();
            tap.subscribers.values_mut().for_each(|offer| *offer = None);
        }
    }

    pub(super) fn pump(&mut self, id: usize) {
        let Some(Pipe { stream, reader, writer, .. }) = self.pipes.get_mut(id) else { return };
        for _ in 0..FRAMES_PER_TURN {
            match reader.try_recv() {
                Ok(Some(Item::Frame(frame))) => _ = copy(&frame, writer),
                Ok(Some(Item::Gap(gap))) => _ = writer.report_gap(gap),
                Ok(None) => break,
                Err(_) => {
                    let stream = stream.clone();
                    return self.remove_pipe(&stream);
                }
            }
        }
        if writer.needs_independent() {
            reader.ask_for_independent();
        }
    }

    /// Follows members who have moved. It runs with the chores, since moves are many.
    pub(super) fn review_taps(&mut self) {
        self.taps
            .keys()
            .cloned()
            .collect::<Vec<_>>()
            .iter()
            .for_each(|stream| self.review_tap(stream));
    }

    fn review_tap(&mut self, stream: &StreamName) {
        let avatar = self.ids.get(&stream.member.avatar()).copied();
        let source = avatar.and_then(|key| self.objects[key].source);
        let Some(tap) = self.taps.get_mut(stream) else { return };
        let mut is_wanted = false;
        for (&id, offer) in &mut tap.subscribers {
            let link = &self.peers[id].link;
            let sees = avatar.is_some_and(|avatar| link.feed.slot_of(avatar).is_some());
            is_wanted |= sees;
            match tap.pipe.filter(|_| sees) {
                Some(pipe) if offer.is_none() => {
                    *offer = self.pipes[pipe].writer.offer(&link.channel).ok()
                }
                Some(_) => {}
                None => *offer = None,
            }
        }

        // A member sends its stream unasked.
        let is_router =
            |&id: &PeerId| self.peers.get(id).is_some_and(|peer| peer.member().is_none());
        let ask = source.filter(is_router).filter(|_| is_wanted);
        let asked = std::mem::replace(&mut tap.asked, ask);
        if tap.subscribers.is_empty() && tap.pipe.is_none() {
            self.taps.remove(stream);
        }
        if asked != ask {
            for (id, is_on) in [(asked, false), (ask, true)] {
                id.inspect(|&id| {
                    self.tell(id, &Record::Subscribe { stream: stream.clone(), is_on })
                });
            }
        }
    }

    pub(super) fn forget_streams_of(&mut self, id: PeerId) {
        for tap in self.taps.values_mut() {
            tap.subscribers.remove(&id);
            tap.asked.take_if(|asked| *asked == id);
        }
        let fed = self.pipes.iter().filter(|(_, pipe)| pipe.source == id);
        for stream in fed.map(|(_, pipe)| pipe.stream.clone()).collect::<Vec<_>>() {
            self.remove_pipe(&stream);
        }
    }
}

/// The same stream under its full name. It is never lossless, so no reader can hold the others up.
fn onward(stream: &StreamName, info: &Info) -> Config {
    let config = Config::new(&stream.to_string(), info.frame_bytes()).depth(info.depth());
    let config = config.holds(info.holds()).priority(info.priority()).timebase(info.timebase());
    info.validity().into_iter().fold(config, Config::validity)
}

fn copy(frame: &Frame, writer: &mut Writer) -> Result<(), WriteError> {
    let Some(mut buffer) = writer.try_buffer()? else { return Ok(()) };
    buffer.copy_from(&frame.data())?;
    buffer.set_metadata(frame.metadata())?;
    buffer.set_dependent(frame.is_dependent());
    buffer.inherit_age(frame);
    Ok(writer.publish(buffer, frame.time())?)
}
