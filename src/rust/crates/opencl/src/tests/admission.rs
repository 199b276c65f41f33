//! Admission against what real devices declare; no driver is involved.

use super::Recorder;
use crate::families;
use crate::gemm::Split;
use crate::runtime::{Program, Routine, admit, size_class, unsupported};
use ops::gemm::Gemm;
use ops::{DeviceInfo, Element, Operation, Task};

/// An AMD card under Mesa's OpenCL 1.1.
pub fn mesa() -> DeviceInfo {
    DeviceInfo {
        language: (1, 1),
        extensions: vec!["cl_khr_fp64".into()],
        available: true,
        has_compiler: true,
        full_profile: true,
        little_endian: cfg!(target_endian = "little"),
        compute_units: 20,
        clock_mhz: 1000,
        max_group: 256,
        max_items: vec![256; 3],
        memory: 1 << 30,
        max_buffer: 256 << 20,
        local_memory: 32 << 10,
        ..DeviceInfo::default()
    }
}

pub fn nvidia(compute_capability: (u32, u32)) -> DeviceInfo {
    DeviceInfo {
        language: (1, 2),
        compute_units: 132,
        clock_mhz: 1980,
        max_group: 1024,
        max_items: vec![1024, 1024, 64],
        memory: 80 << 30,
        max_buffer: 20 << 30,
        local_memory: 48 << 10,
        compute_capability: Some(compute_capability),
        ..mesa()
    }
}

fn tasks() -> Vec<Task> {
    let mut tasks = Task::examples();
    for element in [Element::Double, Element::Float] {
        for (m, n, k) in [
            (4096, 4096, 4096),
            (5000, 1, 5000),
            (3, 3, 1 << 22),
            (9, 4001, 77),
            (500, 500, 50_000),
        ] {
            let product = Gemm::new(element, m, n, k);
            tasks.push(Task::Gemm(product));
            tasks.push(Task::Gemm(Gemm { transpose_a: true, symmetric: m == n, ..product }));
        }
    }
    tasks
}

/// The program that would be built, or the last refusal.
fn chosen(task: &Task, device: &DeviceInfo) -> Result<Program, String> {
    let mut recorder = Recorder::new(device, true);
    let prepared = families::prepare(task, &mut recorder).map_err(|fault| fault.message)?;
    let workspace: usize = prepared.plan(task, None).workspace.iter().sum();
    assert!(workspace <= device.max_buffer.min(device.memory / 64), "{task:?}");
    Ok(recorder.admitted.remove(0).program)
}

#[test]
fn modest_devices_get_every_task_within_their_limits() {
    let tiny = DeviceInfo {
        max_group: 32,
        local_memory: 16 << 10,
        memory: 256 << 20,
        max_buffer: 64 << 20,
        ..mesa()
    };
    for device in [mesa(), tiny] {
        assert_eq!(unsupported(&device), None);
        for task in tasks() {
            let program = chosen(&task, &device).unwrap();
            assert!(
                program.needs.items <= device.max_group
                    && program.needs.local_bytes <= device.local_memory
            );
            for foreign in ["asm", "pow(", "cl_khr_fp16"] {
                assert!(!program.source.contains(foreign), "{foreign} in {}", program.name);
            }
        }
    }
}

#[test]
fn a_device_without_fp64_gets_floats_and_no_doubles() {
    let apple = DeviceInfo { language: (1, 2), extensions: Vec::new(), ..mesa() };
    for task in tasks() {
        match chosen(&task, &apple) {
            Ok(program) => assert!(!program.source.contains("#define USES_DOUBLE"), "{task:?}"),
            Err(refusal) => assert!(refusal.contains("cl_khr_fp64")),
        }
        assert_eq!(chosen(&task, &apple).is_ok(), task.signature().kind.element == Element::Float);
    }
}

#[test]
fn devices_that_cannot_compile_are_never_asked_to() {
    let devices = [
        (DeviceInfo { has_compiler: false, ..mesa() }, "no OpenCL C compiler"),
        (DeviceInfo { available: false, ..mesa() }, "not available"),
        (DeviceInfo { language: (1, 0), ..mesa() }, "the device has 1.0"),
        (DeviceInfo { full_profile: false, ..mesa() }, "embedded profile"),
        (DeviceInfo { little_endian: !mesa().little_endian, ..mesa() }, "byte order"),
        (DeviceInfo { max_items: vec![1; 3], ..mesa() }, "the device allows 1"),
    ];
    for (device, reason) in devices {
        assert!(unsupported(&device).unwrap().contains(reason));
        assert!(tasks().iter().all(|task| chosen(task, &device).unwrap_err().contains(reason)));
    }
}

#[test]
fn tensor_kernels_go_only_to_cards_with_double_tensor_cores() {
    let task = Task::Gemm(Gemm::new(Element::Double, 4096, 4096, 4096));
    for (capability, tensor) in
        [((7, 5), false), ((8, 0), true), ((8, 9), false), ((9, 0), true), ((12, 0), false)]
    {
        let program = chosen(&task, &nvidia(capability)).unwrap();
        assert_eq!(program.name.starts_with("gemm_tensor"), tensor, "{capability:?}");
    }
    let for_hopper = chosen(&task, &nvidia((9, 0))).unwrap();
    assert!(admit(for_hopper.clone(), &nvidia((8, 0))).is_err());
    assert!(admit(for_hopper, &DeviceInfo { compute_capability: None, ..nvidia((9, 0)) }).is_err());
}

#[test]
fn split_products_go_only_to_cards_that_have_their_instructions_and_keep_to_their_workspace() {
    for (workspace, has_room) in [(1 << 20, false), (100 << 20, true), (4 << 30, true)] {
        let product = Gemm { workspace, ..Gemm::new(Element::Double, 9001, 5003, 20_011) };
        let forms = Split::forms(&product);
        assert_eq!(forms.len(), 2 * usize::from(has_room));
        for split in &forms {
            let plan = split.plan(&product, split.side(&product).unwrap(), 132, None);
            assert!(plan.workspace.iter().sum::<usize>() <= workspace);
        }
        for (capability, count) in [((7, 5), 0), ((8, 6), 1), ((9, 0), 2), ((12, 0), 1)] {
            let admitted =
                forms.iter().filter(|split| admit(split.program(), &nvidia(capability)).is_ok());
            assert_eq!(admitted.count(), count * usize::from(has_room), "{capability:?}");
        }
    }
}

#[test]
fn a_buffer_takes_at_most_a_thirty_second_more_than_its_matrix() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..10_000 {
        let bytes = 4 * (random.usize(1 << 34..1 << 35) >> random.u32(..28));
        let taken = size_class(bytes, usize::MAX);
        assert!(bytes <= taken && taken <= bytes + bytes / 32);
        assert_eq!(size_class(bytes, bytes), bytes);
    }
}
