//! Calls the WebAssembly module that its argument names, which calls back into Rust. Like Substrate's executor, it has
//! wasmtime write a perf map if the environment says so. It prints "ready", waits for a line, and then works.
use std::hint::black_box;
use wasmtime::{Config, Engine, Linker, Module, ProfilingStrategy, Result, Store, TypedFunc};

#[inline(never)]
fn host_leaf(steps: u32) -> u32 {
    (0..steps).fold(0, |value: u32, i| black_box(value.wrapping_mul(3).wrapping_add(i)))
}

#[inline(never)]
fn host_work(steps: u32) -> u32 {
    host_leaf(steps).wrapping_add(1)
}

#[inline(never)]
fn run_guest(store: &mut Store<()>, entry: &TypedFunc<u32, u32>) -> Result<()> {
    for _ in 0..100 {
        entry.call(&mut *store, 2_000_000)?;
    }
    Ok(())
}

/// With a second argument, the module is compiled into that file and mapped from there.
fn load(engine: &Engine) -> Result<Module> {
    let code = std::fs::read(std::env::args().nth(1).expect("a module"))?;
    let Some(file) = std::env::args().nth(2) else {
        return Module::new(engine, code);
    };
    std::fs::write(&file, engine.precompile_module(&code)?)?;
    unsafe { Module::deserialize_file(engine, file) }
}

fn main() -> Result<()> {
    let mut config = Config::new();
    if std::env::var("WASMTIME_PROFILING_STRATEGY").is_ok_and(|strategy| strategy == "perfmap") {
        config.profiler(ProfilingStrategy::PerfMap);
    }
    let engine = Engine::new(&config)?;
    let module = load(&engine)?;
    let mut linker = Linker::new(&engine);
    linker.func_wrap("host", "work", host_work)?;
    let mut store = Store::new(&engine, ());
    let entry = linker.instantiate(&mut store, &module)?.get_typed_func(&mut store, "guest_entry")?;
    println!("ready");
    std::io::stdin().read_line(&mut String::new())?;
    run_guest(&mut store, &entry)
}
