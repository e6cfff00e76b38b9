//! A picture and its painters on virtual time, with a canvas that writes down what it is told.

use std::io;
use std::time::Duration;

use freshwire::sim::{LinkConfig, Simulation, Wire};
use freshwire::{Channel, Listener};
use freshwire_gl::{Activity, Canvas, Delivery, Painter, Picture, SERVICE_TYPE, Unit, Vertex};

/// The state bytes that the canvas refuses.
pub(crate) const FORBIDDEN: &[u8] = b"forbidden";

pub(crate) fn wireless() -> LinkConfig {
    clean().loss(0.1)
}

pub(crate) fn clean() -> LinkConfig {
    LinkConfig::default().rate(11_000_000).delay(Duration::from_millis(10))
}

/// One program's part of one picture.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Layer {
    pub(crate) program: u64,
    pub(crate) is_replay: bool,
    pub(crate) state: Vec<u8>,
    /// Each with the number of state bytes that came before it.
    pub(crate) vertices: Vec<(usize, Vertex)>,
}

#[derive(Default)]
pub(crate) struct Record {
    pub(crate) pictures: Vec<Vec<Layer>>,
    pub(crate) forgotten: Vec<u64>,
    layers: Vec<Layer>,
}

impl Record {
    fn layer(&mut self, program: u64) -> &mut Layer {
        self.layers.last_mut().filter(|layer| layer.program == program).expect("it was begun")
    }
}

impl Canvas for Record {
    fn begin(&mut self, program: u64, is_replay: bool) -> Result<(), String> {
        self.layers.push(Layer { program, is_replay, ..Layer::default() });
        Ok(())
    }

    fn state(&mut self, program: u64, bytes: &[u8]) -> Result<(), String> {
        self.layer(program).state.extend(bytes);
        if bytes == FORBIDDEN { Err("that call is forbidden".into()) } else { Ok(()) }
    }

    fn draw(&mut self, program: u64, unit: &Unit) -> Result<(), String> {
        let Layer { state, vertices, .. } = self.layer(program);
        vertices.extend(unit.vertices.iter().map(|&vertex| (state.len(), vertex)));
        Ok(())
    }

    fn present(&mut self) -> io::Result<()> {
        self.pictures.push(std::mem::take(&mut self.layers));
        Ok(())
    }

    fn forget(&mut self, program: u64) {
        self.forgotten.push(program);
    }
}

pub(crate) struct Stage {
    pub(crate) picture: Picture,
    pub(crate) record: Record,
    pub(crate) news: Vec<Activity>,
    pub(crate) simulation: Simulation,
}

impl Stage {
    pub(crate) fn new(programs: usize) -> Self {
        let mut simulation = Simulation::new(1);
        let listener = simulation.listen(Listener::builder("gl").service_type(SERVICE_TYPE));
        let picture = Picture::new(listener.unwrap()).start_with(programs);
        Self { picture, record: Record::default(), news: Vec::new(), simulation }
    }

    pub(crate) fn channel(&mut self, link: LinkConfig) -> (Channel, Wire) {
        self.simulation.connect(Channel::builder("gl").service_type(SERVICE_TYPE), link).unwrap()
    }

    pub(crate) fn painter(&mut self, link: LinkConfig, delivery: Delivery) -> (Painter, Wire) {
        let (channel, wire) = self.channel(link);
        (Painter::without_thread(channel, delivery).unwrap(), wire)
    }

    /// Serves the picture for so many milliseconds, and calls `turn` at least once in each.
    pub(crate) fn run(&mut self, millis: u64, mut turn: impl FnMut(&Record)) {
        let end = self.simulation.elapsed() + Duration::from_millis(millis);
        while self.simulation.elapsed() < end {
            turn(&self.record);
            let news = self.picture.show(&mut self.record, Duration::from_millis(1)).unwrap();
            self.news.extend(news.filter(|news| !matches!(news, Activity::Shown { .. })));
        }
    }

    /// Why each program that has left did so.
    pub(crate) fn failures(&self) -> Vec<Option<&str>> {
        self.news
            .iter()
            .filter_map(|news| match news {
                Activity::Left { failure, .. } => Some(failure.as_deref()),
                _ => None,
            })
            .collect()
    }
}
