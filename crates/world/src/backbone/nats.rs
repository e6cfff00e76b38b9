//! Runs a bridge on a connection to NATS.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, mpsc as std_mpsc};
use std::task::{Context, Poll};
use std::time::Duration;

use async_nats::connection::State;
use async_nats::{Client, Message};
use futures_core::Stream;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep};

use super::Backbone;
use super::bridge::{Action, Bridge};
use super::connect::connect;
use crate::clock::Time;

/// How long a new hub listens for the others before it serves.
const MEETING_TIME: Duration = Duration::from_millis(300);
const GOODBYE_TIME: Duration = Duration::from_millis(500);
/// Messages that wait for the bridge, and for the client. Beyond that they are dropped, as NATS
/// itself may do, and made up for in the same way.
pub(super) const QUEUE_MESSAGES: usize = 4096;

/// Tells `report` whether it has started, and then runs until the hub closes or `stop` is dropped.
pub(super) fn run(
    backbone: &Backbone,
    bridge: Bridge,
    report: &std_mpsc::Sender<Result<(), String>>,
    stop: oneshot::Receiver<()>,
) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime.map_err(|error| format!("cannot start the backbone: {error}")).and_then(
        |runtime| {
            runtime.block_on(async {
                let mut connection = Connection::open(backbone, bridge).await?;
                let _ = report.send(Ok(()));
                let mut stop = pin!(stop);
                connection.serve(|_, context| stop.as_mut().poll(context).is_ready()).await;
                connection.close().await;
                Ok(())
            })
        },
    );
    let _ = report.send(outcome);
}

struct Connection {
    bridge: Bridge,
    client: Client,
    actions: mpsc::UnboundedSender<Order>,
    messages: mpsc::Receiver<Message>,
    /// Held by each message that waits for the client, to count them.
    waiting: Arc<()>,
    is_hub_open: bool,
}

enum Order {
    Act(Action, Arc<()>),
    Flush(oneshot::Sender<()>),
}

impl Connection {
    async fn open(backbone: &Backbone, bridge: Bridge) -> Result<Self, String> {
        let complaint = Arc::new(Mutex::new(None));
        let client = connect(backbone, complaint.clone()).await?;
        let ((actions, orders), (arrivals, messages)) =
            (mpsc::unbounded_channel(), mpsc::channel(QUEUE_MESSAGES));
        tokio::spawn(carry_out(client.clone(), backbone.world.clone(), orders, arrivals));

        let mut connection =
            Self { bridge, client, actions, messages, waiting: Arc::new(()), is_hub_open: true };
        let mut met = pin!(sleep(MEETING_TIME));
        connection.serve(|_, context| met.as_mut().poll(context).is_ready()).await;
        let stranger = connection.bridge.strangers.values().next();
        let problem =
            stranger.map(|why| format!("a hub on the backbone {why}")).or(complaint.lock().take());
        match problem {
            Some(problem) => Err(problem),
            None => Ok(connection),
        }
    }

    /// Runs the bridge until `is_done` says so, or the hub closes.
    async fn serve(&mut self, mut is_done: impl FnMut(&Bridge, &mut Context) -> bool) {
        let (mut alarm, was_open) = (pin!(sleep(Duration::ZERO)), self.is_hub_open);
        poll_fn(|context| {
            if let Some(next) = self.turn(context) {
                let next = Instant::now() + (next - Time::now());
                if next < alarm.deadline() || alarm.is_elapsed() {
                    alarm.as_mut().reset(next);
                }
                if alarm.as_mut().poll(context).is_ready() {
                    context.waker().wake_by_ref();
                }
            }
            let has_closed = was_open && !self.is_hub_open;
            if has_closed || is_done(&self.bridge, context) {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        })
        .await;
    }

    fn turn(&mut self, context: &mut Context) -> Option<Time> {
        let is_connected = self.client.connection_state() == State::Connected;
        self.bridge.set_connection(is_connected, self.client.max_payload());
        while let Poll::Ready(Some(message)) = self.messages.poll_recv(context) {
            self.bridge.receive(&message.payload);
        }
        let next = self.bridge.poll(context);
        self.is_hub_open = next.is_some();
        self.pass_actions_on();
        next
    }

    fn pass_actions_on(&mut self) {
        for action in self.bridge.actions() {
            if Arc::strong_count(&self.waiting) <= QUEUE_MESSAGES
                || !matches!(action, Action::Publish(..))
            {
                let _ = self.actions.send(Order::Act(action, self.waiting.clone()));
            }
        }
    }

    /// Gives the other hubs the last events, and tells them that this one's members have gone.
    async fn close(mut self) {
        self.is_hub_open = false;
        let mut limit = pin!(sleep(GOODBYE_TIME));
        self.serve(|bridge, context| {
            bridge.is_flushed() || limit.as_mut().poll(context).is_ready()
        })
        .await;
        self.bridge.say_goodbye();
        self.pass_actions_on();
        let (done, flushed) = oneshot::channel();
        let _ = self.actions.send(Order::Flush(done));
        let _ = tokio::time::timeout(GOODBYE_TIME, flushed).await;
    }
}

/// In order, so that a subscription is in place before the message that asks for its room.
async fn carry_out(
    client: Client,
    world: String,
    mut orders: mpsc::UnboundedReceiver<Order>,
    arrivals: mpsc::Sender<Message>,
) {
    let mut subscriptions = BTreeMap::new();
    while let Some(order) = orders.recv().await {
        match order {
            Order::Act(Action::Publish(subject, message), _counted) => {
                if let Err(error) = client.publish(subject.in_world(&world), message.into()).await {
                    tracing::warn!(%error, "cannot publish on the backbone");
                }
            }
            Order::Act(Action::Subscribe(subject), _) => {
                match client.subscribe(subject.in_world(&world)).await {
                    Ok(subscriber) => {
                        _ = subscriptions
                            .insert(subject, tokio::spawn(forward(subscriber, arrivals.clone())))
                    }
                    Err(error) => tracing::error!(%error, "cannot subscribe on the backbone"),
                }
            }
            Order::Act(Action::Unsubscribe(subject), _) => {
                subscriptions.remove(&subject).iter().for_each(|forwarding| forwarding.abort());
            }
            Order::Flush(done) => {
                let _ = client.flush().await;
                let _ = done.send(());
            }
        }
    }
}

async fn forward(mut subscriber: async_nats::Subscriber, arrivals: mpsc::Sender<Message>) {
    while let Some(message) = poll_fn(|context| Pin::new(&mut subscriber).poll_next(context)).await
        && arrivals.send(message).await.is_ok()
    {}
}
