//! The OpenCL 1.1 calls that we make, each returning a [`Fault`] that names it.
//!
//! opencl3's owning types panic when a release fails and ask for OpenCL 1.2 after a build, so
//! this uses its plain functions. Contexts, queues and programs last as long as the worker.

use super::admission::Admitted;
use opencl3::command_queue::{
    self as queue, enqueue_map_buffer, enqueue_read_buffer, enqueue_write_buffer,
};
use opencl3::error_codes::{self as codes, ClError};
use opencl3::types::*;
use opencl3::{context::context, event, kernel, memory, program};
use opencl3::{device::Device, platform::Platform};
use ops::{Cause, DeviceInfo, Fault, Result, Window};
use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};

/// Turns the error code of `call` into a fault.
pub fn failed(call: &'static str) -> impl Fn(cl_int) -> Fault {
    move |code| {
        let cause = match code {
            codes::CL_MEM_OBJECT_ALLOCATION_FAILURE
            | codes::CL_OUT_OF_HOST_MEMORY
            | codes::CL_INVALID_BUFFER_SIZE => Cause::OutOfMemory,
            // Elsewhere this code can also mean a reset by the display's watchdog.
            codes::CL_OUT_OF_RESOURCES if call == "clCreateBuffer" => Cause::OutOfMemory,
            _ => Cause::Refused,
        };
        Fault::new(cause, format!("{call} failed with {} ({code})", ClError(code)))
    }
}

pub struct Context {
    handle: cl_context,
    device: cl_device_id,
    pub info: DeviceInfo,
}

#[derive(Clone, Copy)]
pub struct CommandQueue(cl_command_queue);

pub struct Memory {
    handle: cl_mem,
    pub bytes: usize,
}

pub struct Event(cl_event);

pub struct Compiled(cl_program);

pub struct Kernel(cl_kernel);

#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Memory(&'a Memory),
    Bits32(u32),
    Bits64(u64),
    Bytes(&'a [u8]),
    /// So many bytes of local memory.
    Local(usize),
}

impl Context {
    pub fn open((platform, device, info): (Platform, Device, DeviceInfo)) -> Result<Self> {
        let (platform, device) = (platform.id(), device.id());
        let properties = [context::CL_CONTEXT_PLATFORM, platform as cl_context_properties, 0];
        let handle = context::create_context(&[device], properties.as_ptr(), None, null_mut())
            .map_err(failed("clCreateContext"))?;
        Ok(Self { handle, device, info })
    }

    pub fn queue(&self, timed: bool) -> Result<CommandQueue> {
        let properties = if timed { queue::CL_QUEUE_PROFILING_ENABLE } else { 0 };
        // SAFETY: the device is the context's.
        unsafe { queue::create_command_queue(self.handle, self.device, properties) }
            .map(CommandQueue)
            .map_err(failed("clCreateCommandQueue"))
    }

    pub fn allocate(&self, bytes: usize) -> Result<Memory> {
        // PoCL takes the memory only at first use, and aborts if there is none.
        if self.info.shares_memory {
            ops::memory::check_room(bytes)?;
        }
        // SAFETY: no host pointer is passed.
        unsafe { memory::create_buffer(self.handle, memory::CL_MEM_READ_WRITE, bytes, null_mut()) }
            .map(|handle| Memory { handle, bytes })
            .map_err(failed("clCreateBuffer"))
    }

    /// Page-locks `host` for good, by leaving it mapped as a buffer's storage.
    ///
    /// # Safety
    /// `host` must stay valid as long as the context is used.
    pub unsafe fn pin(&self, on: CommandQueue, host: *mut [u8]) -> Result<()> {
        let flags = memory::CL_MEM_READ_WRITE | memory::CL_MEM_USE_HOST_PTR;
        let (access, bytes) = (memory::CL_MAP_READ | memory::CL_MAP_WRITE, host.len());
        // SAFETY: the caller vouches for the memory, and the buffer is never used by a kernel.
        let done = unsafe {
            let buffer = memory::create_buffer(self.handle, flags, bytes, host.cast());
            let (buffer, mapped) = (buffer.map_err(failed("clCreateBuffer"))?, &mut null_mut());
            enqueue_map_buffer(on.0, buffer, CL_BLOCKING, access, 0, bytes, mapped, 0, null())
        };
        done.map(|done| drop(Event(done))).map_err(failed("clEnqueueMapBuffer"))
    }

    /// Builds a program from `binary` if one is given, else from its source.
    pub fn compile(&self, admitted: &Admitted, binary: Option<&[u8]>) -> Result<Compiled> {
        let handle = match binary {
            // SAFETY: one binary is passed for the one device.
            Some(binary) => unsafe {
                program::create_program_with_binary(self.handle, &[self.device], &[binary])
                    .map_err(failed("clCreateProgramWithBinary"))?
            },
            // One string only: the wrapper passes further ones wrongly.
            None => program::create_program_with_source(self.handle, &[&admitted.program().source])
                .map_err(failed("clCreateProgramWithSource"))?,
        };
        let exactly = self.info.divides_exactly && self.info.language >= (1, 2);
        let rounding =
            if exactly { "-cl-fp32-correctly-rounded-divide-sqrt" } else { "-DROUNDS_LOOSELY" };
        let loops = if self.info.cuts_loops() { " -DCUTS_LOOPS" } else { "" };
        let options = CString::new([rounding, loops].concat()).expect("they have no NUL");
        let built = program::build_program(handle, &[self.device], &options, None, null_mut());
        built.map(|()| Compiled(handle)).map_err(|code| {
            let log =
                program::get_program_build_info(handle, self.device, program::CL_PROGRAM_BUILD_LOG);
            let log = log.map(String::from).unwrap_or_default().trim().into();
            Fault { cause: Cause::Refused, log, ..failed("clBuildProgram")(code) }
        })
    }

    /// The most work-items that a group of `kernel` may have.
    pub fn group_limit(&self, kernel: &Kernel) -> Result<usize> {
        kernel::get_kernel_work_group_info(kernel.0, self.device, kernel::CL_KERNEL_WORK_GROUP_SIZE)
            .map(usize::from)
            .map_err(failed("clGetKernelWorkGroupInfo"))
    }
}

impl Memory {
    /// Tells it from all others that exist.
    pub fn address(&self) -> *const () {
        self.handle.cast()
    }
}

impl Compiled {
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let name = CString::new(name).expect("a name from R or from us has no NUL");
        kernel::create_kernel(self.0, &name).map(Kernel).map_err(failed("clCreateKernel"))
    }

    pub fn binary(&self) -> Option<Vec<u8>> {
        let binaries = program::get_program_info(self.0, program::CL_PROGRAM_BINARIES).ok()?;
        Vec::<Vec<u8>>::from(binaries).pop().filter(|binary| !binary.is_empty())
    }
}

impl CommandQueue {
    /// An event costs a fifth of a launch, so only one that `is_marked` gives it.
    pub fn launch<'a>(
        self,
        kernel: &Kernel,
        arguments: impl Iterator<Item = Argument<'a>>,
        global: &[usize],
        local: Option<&[usize]>,
        is_marked: bool,
    ) -> Result<Option<Event>> {
        fn parts<T: ?Sized>(value: &T) -> (usize, *const c_void) {
            (size_of_val(value), std::ptr::from_ref(value).cast())
        }
        for (index, argument) in (0..).zip(arguments) {
            let (size, value) = match &argument {
                Argument::Memory(memory) => parts(&memory.handle),
                Argument::Bits32(value) => parts(value),
                Argument::Bits64(value) => parts(value),
                Argument::Bytes(bytes) => parts(*bytes),
                &Argument::Local(bytes) => (bytes, null()),
            };
            // SAFETY: the size is that of the value, which the driver copies.
            unsafe { kernel::set_kernel_arg(kernel.0, index, size, value) }
                .map_err(failed("clSetKernelArg"))?;
        }
        assert!(local.is_none_or(|local| local.len() == global.len()));
        let (rank, global) = (global.len() as cl_uint, global.as_ptr());
        let (Self(queue), local) = (self, local.map_or(null(), <[usize]>::as_ptr));
        Event::of("clEnqueueNDRangeKernel", is_marked, |event| {
            loader()?.clEnqueueNDRangeKernel(
                queue,
                kernel.0,
                rank,
                null(),
                global,
                local,
                0,
                null(),
                event,
            )
        })
    }

    /// # Safety
    /// `from` must stay as it is until a later command of this queue has ended.
    pub unsafe fn start_write(self, to: &Memory, offset: usize, from: &[u8]) -> Result<()> {
        let (to, bytes, from) = (to.handle, from.len(), from.as_ptr().cast());
        // SAFETY: the caller vouches for the slice.
        unsafe { enqueue_write_buffer(self.0, to, CL_NON_BLOCKING, offset, bytes, from, 0, null()) }
            .map(|done| drop(Event(done)))
            .map_err(failed("clEnqueueWriteBuffer"))
    }

    /// # Safety
    /// `to` must stay valid, and unused, until this or a later command of this queue has ended.
    pub unsafe fn start_read(
        self,
        from: &Memory,
        offset: usize,
        to: *mut [u8],
        is_marked: bool,
    ) -> Result<Option<Event>> {
        Event::of("clEnqueueReadBuffer", is_marked, |event| {
            let (from, bytes, to) = (from.handle, to.len(), to.cast());
            loader()?.clEnqueueReadBuffer(
                self.0,
                from,
                CL_NON_BLOCKING,
                offset,
                bytes,
                to,
                0,
                null(),
                event,
            )
        })
    }

    pub fn flush(self) -> Result<()> {
        queue::flush(self.0).map_err(failed("clFlush"))
    }

    pub fn write(self, to: &Memory, offset: usize, from: &[u8]) -> Result<()> {
        let (to, bytes, from) = (to.handle, from.len(), from.as_ptr().cast());
        // SAFETY: the call blocks until it has read the slice.
        unsafe { enqueue_write_buffer(self.0, to, CL_BLOCKING, offset, bytes, from, 0, null()) }
            .map_err(failed("clEnqueueWriteBuffer"))
            // Returning means only that the slice is free; another queue needs the data in place.
            .and_then(|done| Event(done).wait())
    }

    pub fn read(self, from: &Memory, offset: usize, to: &mut [u8]) -> Result<()> {
        let (from, bytes, to) = (from.handle, to.len(), to.as_mut_ptr().cast());
        // SAFETY: the call blocks until it has filled the slice.
        unsafe { enqueue_read_buffer(self.0, from, CL_BLOCKING, offset, bytes, to, 0, null()) }
            .map(|done| drop(Event(done)))
            .map_err(failed("clEnqueueReadBuffer"))
    }

    pub fn read_window(self, from: &Memory, window: &Window, to: &mut [u8]) -> Result<()> {
        assert_eq!(to.len(), window.bytes());
        if window.runs == 1 {
            return self.read(from, window.offset, to);
        }
        let origin = [window.offset % window.stride, window.offset / window.stride, 0];
        let region = [window.run, window.runs, 1];
        // SAFETY: the region has the slice's size, and the call blocks until it is filled.
        unsafe {
            queue::enqueue_read_buffer_rect(
                self.0,
                from.handle,
                CL_BLOCKING,
                origin.as_ptr(),
                [0; 3].as_ptr(),
                region.as_ptr(),
                window.stride,
                0,
                window.run,
                0,
                to.as_mut_ptr().cast(),
                0,
                null(),
            )
        }
        .map(|done| drop(Event(done)))
        .map_err(failed("clEnqueueReadBufferRect"))
    }
}

fn loader() -> Option<&'static cl3::OpenClRuntime> {
    cl3::load_library().as_ref().ok()
}

impl Event {
    /// opencl3's functions always ask for an event, so `enqueue` calls the loader's own.
    fn of(
        call: &'static str,
        is_wanted: bool,
        enqueue: impl FnOnce(*mut cl_event) -> Option<cl_int>,
    ) -> Result<Option<Self>> {
        let mut event = null_mut();
        match enqueue(if is_wanted { &mut event } else { null_mut() }) {
            Some(codes::CL_SUCCESS) => Ok(is_wanted.then(|| Self(event))),
            code => Err(failed(call)(code.unwrap_or(codes::CL_INVALID_OPERATION))),
        }
    }

    /// Whether its command has yet to end or to fail. The queue must have been flushed.
    pub fn is_pending(&self) -> bool {
        let status = event::get_event_info(self.0, event::CL_EVENT_COMMAND_EXECUTION_STATUS);
        status.is_ok_and(|status| cl_int::from(status) > event::CL_COMPLETE)
    }

    pub fn wait(&self) -> Result<()> {
        event::wait_for_events(&[self.0]).map_err(failed("clWaitForEvents"))
    }

    /// How long the command ran; it must be over, and come from a timed queue.
    pub fn seconds(&self) -> Result<f64> {
        let nanoseconds = |moment| {
            let found = event::get_event_profiling_info(self.0, moment);
            found.map(u64::from).map_err(failed("clGetEventProfilingInfo"))
        };
        let start = nanoseconds(event::CL_PROFILING_COMMAND_START)?;
        Ok(nanoseconds(event::CL_PROFILING_COMMAND_END)?.saturating_sub(start) as f64 / 1e9)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: this is our one reference.
        unsafe { event::release_event(self.0).ok() };
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: this is our one reference; the driver keeps the buffer for queued commands.
        unsafe { memory::release_mem_object(self.handle).ok() };
    }
}
