//! A batch of messages from one actor to another, each with the cycle in which it arrives.

use bevy_ecs::component::Component;

use super::NEVER;

#[derive(Component)]
pub struct Mail<T> {
    messages: Vec<(u64, T)>,
    first_arrival: u64,
}

impl<T> Default for Mail<T> {
    fn default() -> Self {
        Self { messages: Vec::new(), first_arrival: NEVER }
    }
}

impl<T: Copy> Mail<T> {
    #[inline(always)]
    pub fn post(&mut self, arrives: u64, message: T) {
        self.first_arrival = self.first_arrival.min(arrives);
        self.messages.push((arrives, message));
    }

    pub fn len(&self) -> usize {
        self.messages.len()
    }

    #[inline]
    pub fn first_arrival(&self) -> u64 {
        self.first_arrival
    }

    /// Gives each message the cycle that another clock shows at its arrival. `convert` must keep the order of cycles.
    pub fn retime(&mut self, convert: impl Fn(u64) -> u64) {
        if self.first_arrival != NEVER {
            self.first_arrival = convert(self.first_arrival);
            self.messages.iter_mut().for_each(|(arrives, _)| *arrives = convert(*arrives));
        }
    }

    /// Moves its messages behind those in `inbox`. An empty inbox costs no copy.
    #[inline]
    pub fn deliver_to(&mut self, inbox: &mut Self) {
        if self.first_arrival == NEVER {
            return;
        } else if inbox.messages.is_empty() {
            return std::mem::swap(self, inbox);
        }
        inbox.first_arrival = inbox.first_arrival.min(std::mem::replace(&mut self.first_arrival, NEVER));
        inbox.messages.append(&mut self.messages);
    }

    #[inline]
    pub fn drain(&mut self) -> impl Iterator<Item = (u64, T)> {
        self.first_arrival = NEVER;
        self.messages.drain(..)
    }
}
