//! Changes after which a replay may give other bits. Recycled values must not notice them.

use super::Engine;
use crate::caller::Options;
use crate::choice::Choice;
use crate::error::Result;

impl Engine {
    /// Where R cannot collect garbage, the options that decide a result's bits may stay as they are.
    pub fn set_options(&mut self, mut options: Options) -> Result<()> {
        let before = (self.devices.options.portable, self.devices.options.splitting);
        if before != (options.portable, options.splitting) && !self.end_era()? {
            (options.portable, options.splitting) = before;
        }
        self.devices.options = options;
        Ok(())
    }

    /// Values follow when they are next used.
    pub fn choose(&mut self, wanted: &str) -> Result<()> {
        let target = Choice::find(wanted, &mut self.devices)?;
        if self.choice.chosen != Some(target) {
            self.end_era()?;
        }
        self.choice.choose(target);
        Ok(())
    }

    pub fn reset_cache(&mut self) -> Result<()> {
        self.end_era().map(|_| self.devices.reset_cache())
    }

    /// Precedes a change after which a replay may give other bits. It makes the recycled values
    /// that are alive again, and tells whether R could say which those are.
    pub(crate) fn end_era(&mut self) -> Result<bool> {
        if !self.memory.recycler.held_values().is_empty()
            && !self.memory.collect(&self.devices, true)
        {
            return Ok(false);
        }
        for value in self.memory.recycler.held_values() {
            self.with_recovery(|engine| engine.compute(&value))?;
        }
        self.memory.recycler.begin_era();
        Ok(true)
    }
}
