use super::mock::*;
use crate::products::{multiply, transpose};
use crate::{ErrorKind, FallbackPolicy, NoticeKind, Target, maps, transfer};
use ops::map::Op;
use ops::{Cause, DeviceInfo, DeviceKind, Element, Operation, Task};

fn one_gpu() -> Lab {
    Lab::new(vec![gpu("card", 1 << 30)])
}

fn is_product(task: Option<&Task>) -> bool {
    matches!(task, Some(Task::Gemm(_)))
}

/// Squares the shear in a new engine, and returns what the user is told.
fn square_shear(lab: &Lab) -> Vec<NoticeKind> {
    let mut engine = lab.engine();
    let a = matrix(&mut engine, &SHEAR);
    for _ in 0..3 {
        let product = times(&mut engine, &a, &a);
        assert_eq!(elements(&mut engine, &product), [1.0, 0.0, 2.0, 1.0]);
    }
    engine.notices.iter().map(|notice| notice.kind).collect()
}

#[test]
fn the_default_is_the_best_gpu_and_never_a_cpu_device() {
    let cpu = DeviceInfo { kind: DeviceKind::Cpu, compute_units: 999, ..gpu("cpu", 1 << 30) };
    let integrated =
        DeviceInfo { shares_memory: true, compute_units: 999, ..gpu("integrated", 1 << 30) };
    let mut engine = Lab::new(vec![cpu.clone(), integrated, gpu("GeForce 4090", 1 << 30)]).engine();
    assert_eq!(engine.target().unwrap(), Target::Device(2));
    for (wanted, place) in [
        ("CPU", Target::Device(0)),
        ("4090", Target::Device(2)),
        ("2", Target::Device(1)),
        ("4", Target::Host),
    ] {
        assert_eq!(engine.choose(wanted).and_then(|()| engine.target()).unwrap(), place);
    }
    for wanted in ["9", "0", "", "radeon"] {
        assert_eq!(engine.choose(wanted).unwrap_err().kind, ErrorKind::Device);
    }
    assert_eq!(Lab::new(vec![cpu]).engine().target().unwrap(), Target::Host);
}

#[test]
fn a_card_is_taken_through_its_makers_driver_and_ranked_by_its_true_size() {
    let card = |name, vendor_id, compute_units| DeviceInfo {
        vendor_id,
        compute_units,
        ..gpu(name, 1 << 30)
    };
    let best = |devices: &[&DeviceInfo]| {
        let mut engine = Lab::new(devices.iter().copied().cloned().collect()).engine();
        engine.target().unwrap().name(&engine.devices).to_string()
    };
    let clover = DeviceInfo { is_mesa: true, clock_mhz: 1100, ..card("RX 6800", 0x1002, 60) };
    let (rocm, geforce) = (card("gfx1030", 0x1002, 30), card("GeForce", 0x10DE, 46));
    assert_eq!(best(&[&clover, &rocm]), "gfx1030");
    assert_eq!(best(&[&geforce, &rocm]), "gfx1030");
    assert_eq!(best(&[&geforce, &clover]), "RX 6800");
    assert_eq!(best(&[&card("gfx90a:xnack-", 0x1002, 30), &geforce]), "GeForce");
    let speed = |clock_mhz| DeviceInfo { clock_mhz, ..gpu("cpu", 1) }.nominal_speed();
    assert!(speed(0) > speed(1000), "a clock that is not declared is no slow one");
}

#[test]
fn any_number_of_faulty_functions_leave_the_rest_on_the_device() {
    use Op::*;
    let faulty = [Sin, Cos, Tan, Exp, Expm1, Sinh, Cosh, Tanh, Atan, Asinh, Lgamma, Plogis];
    for (call, cause) in [
        ("prepare", Cause::WrongAnswer),
        ("prepare", Cause::Crashed),
        ("run", Cause::WrongAnswer),
        ("run", Cause::Crashed),
    ] {
        let lab = one_gpu();
        lab.sabotage(move |_, name, task, _| {
            let is_faulty =
                |op: &Op| task.is_some_and(|task| task.signature().kind.name == op.row().name);
            (name == call && faulty.iter().any(is_faulty)).then_some(cause)
        });
        let mut engine = lab.engine();
        let a = matrix(&mut engine, &SHEAR);
        for op in faulty {
            let result =
                maps::apply(&mut engine, op, Element::Double, vec![(&a).into()], (2, 2)).unwrap();
            elements(&mut engine, &result);
            // Enough for the care that follows a fault to end.
            for _ in 0..20 {
                assert_eq!(times(&mut engine, &a, &a).device(), Some(0), "{call} {cause:?} {op:?}");
            }
        }
        assert_eq!(engine.devices.settings(0).verify, (call, cause) == ("run", Cause::WrongAnswer));
    }
}

#[test]
fn a_device_that_gets_the_simplest_program_wrong_is_set_aside_at_once() {
    let lab = one_gpu();
    lab.sabotage(|_, name, _, _| (name == "prepare").then_some(Cause::WrongAnswer));
    let mut engine = lab.engine();
    let a = matrix(&mut engine, &SHEAR);
    times(&mut engine, &a, &a);
    assert!(engine.devices.known[0].obstacle().is_some());
}

#[test]
fn only_a_fault_that_recurs_is_remembered() {
    for (call, cause, stored) in [
        ("prepare", Cause::Crashed, true),
        ("run", Cause::Crashed, false),
        ("run", Cause::Refused, false),
        ("run", Cause::OutOfMemory, false),
        ("prepare", Cause::OutOfMemory, false),
        ("run", Cause::WrongAnswer, true),
        ("prepare", Cause::Hung, false),
        ("run", Cause::Hung, false),
        ("run", Cause::Killed, false),
        ("prepare", Cause::Unsupported, false),
        ("read", Cause::Crashed, false),
    ] {
        let lab = one_gpu();
        lab.sabotage(move |_, name, _, _| (name == call).then_some(cause));
        assert_eq!(square_shear(&lab), [NoticeKind::Fallback], "{call} {cause:?}");
        lab.sabotage(|_, _, _, _| None);
        assert_eq!(square_shear(&lab).len(), usize::from(stored), "{call} {cause:?}");
        lab.engine().reset_cache().unwrap();
        assert_eq!(square_shear(&lab), []);
    }
}

#[test]
fn a_passing_fault_costs_one_restart() {
    let (lab, mut faults) = (one_gpu(), vec![Cause::Crashed]);
    lab.sabotage(move |_, name, _, _| (name == "run").then(|| faults.pop()).flatten());
    assert_eq!(square_shear(&lab), [NoticeKind::Restart]);
    assert_eq!((lab.0.borrow().opened, lab.0.borrow().runs.len()), (2, 3));
}

#[test]
fn work_goes_to_the_next_gpu_and_the_rest_stays() {
    let lab = Lab::new(vec![gpu("first", 1 << 30), gpu("second", 1 << 30)]);
    lab.sabotage(|device, _, task, _| (device == 0 && is_product(task)).then_some(Cause::Crashed));
    let mut engine = lab.engine();
    let a = matrix(&mut engine, &SHEAR);
    let product = times(&mut engine, &a, &a);
    let transposed = transpose(&mut engine, &product, 2, 2).unwrap();
    assert_eq!(elements(&mut engine, &transposed), [1.0, 2.0, 0.0, 1.0]);
    assert_eq!(Vec::from_iter(lab.0.borrow().runs.iter().map(|(device, _)| *device)), [1, 0]);
    engine.devices.options.fallback = FallbackPolicy::Error;
    assert_eq!(
        multiply(&mut engine, square(&a), square(&a), Element::Double).err().unwrap().kind,
        ErrorKind::Fallback
    );
}

#[test]
fn a_failing_vendor_kernel_gives_way_to_the_portable_one() {
    let lab =
        Lab::new(vec![DeviceInfo { compute_capability: Some((9, 0)), ..gpu("card", 1 << 30) }]);
    lab.sabotage(|_, _, task, settings| {
        (is_product(task) && !settings.portable).then_some(Cause::Crashed)
    });
    assert_eq!(square_shear(&lab), [NoticeKind::Restart]);
    assert_eq!(square_shear(&lab), []);
    assert_eq!(lab.0.borrow().runs.len(), 6);
}

#[test]
fn a_device_that_keeps_failing_is_set_aside() {
    let (lab, mut reads) = (one_gpu(), 0);
    lab.sabotage(move |_, name, _, _| {
        reads += usize::from(name == "read");
        (name == "read" && reads % 2 == 1).then_some(Cause::Crashed)
    });
    let mut engine = lab.engine();
    let a = matrix(&mut engine, &SHEAR);
    for _ in 0..20 {
        let product = times(&mut engine, &a, &a);
        assert_eq!(elements(&mut engine, &product)[2], 2.0);
    }
    assert_eq!(lab.0.borrow().opened, 5);
    assert!(engine.devices.known[0].obstacle().unwrap().contains("kept failing"));
}

#[test]
fn an_interrupt_loses_no_value_and_blames_nobody() {
    let lab = one_gpu();
    let mut engine = lab.engine();
    let a = matrix(&mut engine, &SHEAR);
    let product = times(&mut engine, &a, &a);
    lab.sabotage(|_, _, _, _| Some(Cause::Interrupted));
    assert_eq!(
        transfer::read(&mut engine, &product, &mut [(0, &mut [0; 8])]).unwrap_err().kind,
        ErrorKind::Interrupted
    );
    lab.sabotage(|_, _, _, _| None);
    assert_eq!(elements(&mut engine, &product)[2], 2.0);
    assert!(engine.notices.is_empty());
}

#[test]
fn a_replay_does_not_see_later_writes_to_the_source() {
    let lab = one_gpu();
    let (mut engine, mut data) = (lab.engine(), SHEAR);
    let a =
        transfer::import_copy(&mut engine, Element::Double, bytemuck::cast_slice(&data)).unwrap();
    let product = times(&mut engine, &a, &a);
    data.fill(9.0);
    lab.sabotage(|_, name, _, _| (name == "read").then_some(Cause::Killed));
    assert_eq!(elements(&mut engine, &product), [1.0, 0.0, 2.0, 1.0]);
}
