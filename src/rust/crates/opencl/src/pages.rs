//! Reads elements of a task's buffers as a check asks for them, a stretch at a time.

use crate::oracle::element_at;
use crate::pool::Buffer;
use crate::queue::Queue;
use ops::{Block, Element, Result, Stage, Task, Window};
use std::collections::BTreeMap;

const MOST_KNOWN_ELEMENTS: usize = 1 << 22;

pub struct Pages<'a> {
    buffers: &'a [&'a Buffer],
    /// The type and length of each buffer.
    shapes: Vec<(Element, usize)>,
    /// The elements of a page.
    page: usize,
    /// By buffer and page.
    known: BTreeMap<(usize, usize), Block>,
    /// For each buffer, the height, the index and the elements of the row that was last loaded.
    rows: Vec<Option<(usize, usize, Block)>>,
}

impl<'a> Pages<'a> {
    pub fn new(task: &Task, buffers: &'a [&'a Buffer], page: usize) -> Self {
        let mut shapes = task.inputs();
        shapes.push((task.output_element(), task.output_length()));
        let rows = shapes.iter().map(|_| None).collect();
        Self { buffers, shapes, page, known: BTreeMap::new(), rows }
    }

    /// Reads one row of a buffer in a single call, where its elements would take one each.
    pub fn load_row(
        &mut self,
        queue: &mut Queue,
        input: usize,
        height: usize,
        row: usize,
    ) -> Result<()> {
        let (element, length) = self.shapes[input];
        let window =
            Window::of_matrix(element.size(), height, &(row..row + 1), &(0..length / height));
        self.rows[input] = Some((height, row, queue.read_window(self.buffers[input], &window)?));
        Ok(())
    }

    pub fn fetch(&mut self, queue: &mut Queue, input: usize, index: usize) -> Result<f64> {
        let ((element, length), page) = (self.shapes[input], index / self.page);
        if let Some((height, _, row)) =
            self.rows[input].as_ref().filter(|(height, row, _)| index % height == *row)
        {
            return Ok(element_at(element, row, index / height));
        }
        if let Some(known) = self.known.get(&(input, page)) {
            return Ok(element_at(element, known, index % self.page));
        }
        if self.known.len() * self.page >= MOST_KNOWN_ELEMENTS {
            self.known.clear();
        }
        // A long check must not look like a hang.
        queue.enter(Stage::Computing);
        let places = page * self.page..length.min((page + 1) * self.page);
        let window = Window::of_matrix(element.size(), length, &places, &(0..1));
        self.known.insert((input, page), queue.read_window(self.buffers[input], &window)?);
        self.fetch(queue, input, index)
    }
}
