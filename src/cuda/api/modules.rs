//! A process's modules, with their kernels and variables. One that nvcc has registered is read when it is first used.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::functions::Attributes;
use super::launches::Configuration;
use super::{Call, Calls, succeed};
use crate::cuda::error::{Error, Outcome};
use crate::device::ModuleId;
use crate::files::InputError;
use crate::isa::Kernel;
use crate::module::{Binary, Embedded, Target};

/// The calls that nvcc writes into a program.
pub const COMPILER_CALLS: Calls = &[
    ("__cudaRegisterFatBinary", |call, [wrapper, ..]| {
        call.process.modules.modules.insert(wrapper, Module::default());
        call.returns(wrapper)
    }),
    ("__cudaRegisterFatBinaryEnd __cudaRegisterHostVar __cudaRegisterUnifiedTable", succeed),
    ("__cudaUnregisterFatBinary", |call, _| {
        call.process.is_exiting = true;
        let all = call.process.device.mark_all();
        call.wait_a_while(all, succeed)
    }),
    ("__cudaRegisterFunction", |call, [module, stub, _, name, ..]| {
        call.process.modules.functions.insert(stub, Function::new(module, call.host.text(name)?));
        Ok(())
    }),
    ("__cudaRegisterVar", |call, [module, shadow, _, name, ..]| call.register_variable(module, shadow, name)),
    ("__cudaRegisterManagedVar", |call, [module, pointer, _, name, ..]| {
        call.process.modules.modules.entry(module).or_default().managed.push(pointer);
        call.register_variable(module, pointer, name)
    }),
    ("__cudaInitModule", |call, [module, ..]| call.load(module, None).map(drop).and_then(|()| call.returns(1))),
    ("__cudaGetKernel", |call, [out, stub, ..]| call.host.put(out, stub)),
    ("__cudaPushCallConfiguration", |call, [grid_xy, grid_z, block_xy, block_z, shared_bytes, stream, ..]| {
        let configuration = Configuration::new([grid_xy, grid_z, block_xy, block_z], shared_bytes, stream);
        call.thread().configurations.push(configuration);
        Ok(())
    }),
    ("__cudaPopCallConfiguration", |call, [grid, block, shared_bytes, stream, ..]| {
        let configuration = call.thread().configurations.pop().ok_or(Error::MissingConfiguration)?;
        call.host.put(grid, configuration.grid)?;
        call.host.put(block, configuration.block)?;
        call.host.put(shared_bytes, configuration.shared_bytes)?;
        call.host.put(stream, configuration.stream)
    }),
];

pub const CALLS: Calls = &[
    ("cudaGetSymbolAddress", |call, [out, symbol, ..]| call.host.put(out, call.variable(symbol)?.start)),
    ("cudaGetSymbolSize", |call, [out, symbol, ..]| {
        let variable = call.variable(symbol)?;
        call.host.put(out, variable.end - variable.start)
    }),
    ("cudaGetKernel cudaGetFuncBySymbol cuKernelGetFunction", |call, [out, stub, ..]| {
        call.function(stub).map(drop).and_then(|()| call.host.put(out, stub))
    }),
    ("cuFuncGetModule cuKernelGetLibrary", |call, [out, stub, ..]| call.host.put(out, call.function(stub)?.module)),
];

/// What nvcc registers is known by an address in the program: a module by its wrapper's, a kernel by its stub's, and a
/// variable by its shadow's. What the program loads itself gets handles.
#[derive(Default)]
pub struct Modules {
    modules: HashMap<u64, Module>,
    functions: HashMap<u64, Function>,
    /// Each one's module and name.
    variables: HashMap<u64, (u64, String)>,
}

#[derive(Default)]
struct Module {
    /// The pointers through which the program reaches its managed variables.
    managed: Vec<u64>,
    /// The handles that its kernels have been given.
    handles: HashMap<String, u64>,
    loaded: Option<Outcome<Loaded>>,
}

pub struct Loaded {
    pub id: ModuleId,
    pub binary: Binary,
}

#[derive(Clone)]
pub struct Function {
    pub module: u64,
    pub name: String,
    pub attributes: Attributes,
}

impl Function {
    fn new(module: u64, name: String) -> Self {
        Self { module, name, attributes: Attributes::default() }
    }
}

impl Modules {
    /// As it was before any module was used.
    pub fn as_registered(&self) -> Self {
        let unread = |module: &Module| Module { managed: module.managed.clone(), ..Module::default() };
        let modules = self.modules.iter().map(|(&handle, module)| (handle, unread(module))).collect();
        Self { modules, functions: self.functions.clone(), variables: self.variables.clone() }
    }

    pub fn unload(&mut self, handle: u64) -> Outcome {
        let module = self.modules.remove(&handle).ok_or(Error::InvalidResourceHandle)?;
        module.handles.values().for_each(|function| _ = self.functions.remove(function));
        Ok(())
    }
}

impl Call<'_, '_> {
    pub(super) fn function(&mut self, stub: u64) -> Outcome<&mut Function> {
        self.process.modules.functions.get_mut(&stub).ok_or(Error::InvalidResourceHandle)
    }

    pub(super) fn kernel(&mut self, stub: u64) -> Outcome<(ModuleId, Arc<Kernel>)> {
        let Function { module, name, .. } = self.function(stub)?.clone();
        let loaded = self.load(module, Some(&name))?;
        let (id, kernel) = (loaded.id, loaded.binary.kernel(&name));
        Ok((id, kernel.map_err(|error| self.cannot_read(error))?.ok_or(Error::InvalidDeviceFunction)?))
    }

    /// The handle of a module's kernel.
    pub(super) fn function_named(&mut self, module: u64, name: String) -> Outcome<u64> {
        let is_there = self.load(module, Some(&name))?.binary.kernel_names().contains(&&*name);
        let (new, all) = (is_there.then(|| self.new_handle()).ok_or(Error::SymbolNotFound)?, &mut self.process.modules);
        let handle = *all.modules.entry(module).or_default().handles.entry(name.clone()).or_insert(new);
        all.functions.entry(handle).or_insert_with(|| Function::new(module, name));
        Ok(handle)
    }

    /// Where a variable lies on the device.
    pub(super) fn variable(&mut self, shadow: u64) -> Outcome<Range<u64>> {
        let (module, name) = self.process.modules.variables.get(&shadow).cloned().ok_or(Error::InvalidSymbol)?;
        self.variable_named(module, &name)
    }

    pub(super) fn variable_named(&mut self, module: u64, name: &str) -> Outcome<Range<u64>> {
        let Loaded { id, binary } = self.load(module, None)?;
        let (id, symbol) = (*id, binary.program.symbols.iter().find(|symbol| symbol.name == name).cloned());
        let symbol = symbol.ok_or(Error::InvalidSymbol)?;
        let address = self.process.device.symbol_address(id, &symbol);
        Ok(address..address + symbol.size)
    }

    /// Gives every variable and every kernel's attributes their initial values again.
    pub(super) fn reset_modules(&mut self) -> Outcome {
        self.process.modules.functions.values_mut().for_each(|function| function.attributes = Attributes::default());
        let mut loaded =
            self.process.modules.modules.values().filter_map(|module| module.loaded.as_ref()?.as_ref().ok());
        loaded.try_for_each(|loaded| Ok(self.process.device.initialise(loaded.id, &loaded.binary.program)?))
    }

    fn register_variable(&mut self, module: u64, shadow: u64, name: u64) -> Outcome {
        self.process.modules.variables.insert(shadow, (module, self.host.text(name)?));
        Ok(())
    }

    /// A module, which is read if this is its first use, as by the kernel that is `wanted`.
    pub(super) fn load(&mut self, handle: u64, wanted: Option<&str>) -> Outcome<&mut Loaded> {
        if self.process.modules.modules.get(&handle).ok_or(Error::InvalidResourceHandle)?.loaded.is_none() {
            let loaded = self.wrapped_code(handle).and_then(|code| {
                let binary = self.read_code(code, wanted).map_err(|error| self.cannot_read(error))?;
                self.place(binary)
            });
            self.process.modules.modules.entry(handle).or_default().loaded = Some(loaded);
            self.share_managed_variables(handle)?;
        }
        let loaded = self.process.modules.modules.get_mut(&handle).and_then(|module| module.loaded.as_mut());
        loaded.ok_or(Error::InvalidResourceHandle)?.as_mut().map_err(|error| *error)
    }

    /// Returns its handle.
    pub(super) fn add_module(&mut self, binary: Binary) -> Outcome<u64> {
        let (loaded, handle) = (Some(Ok(self.place(binary)?)), self.new_handle());
        self.process.modules.modules.insert(handle, Module { loaded, ..Module::default() });
        Ok(handle)
    }

    pub(super) fn target(&self) -> Result<Target, InputError> {
        Target::of_program(self.card.isa, self.card.model.sass_target)
    }

    pub(super) fn read_code(&self, code: Embedded, wanted: Option<&str>) -> Result<Binary, InputError> {
        Binary::read(code, self.target()?, wanted)
    }

    pub(super) fn cannot_read(&mut self, error: InputError) -> Error {
        self.complain(error.to_string());
        Error::NoKernelImageForDevice
    }

    fn place(&mut self, binary: Binary) -> Outcome<Loaded> {
        Ok(Loaded { id: self.process.device.load(&binary.program).map_err(|_| Error::MemoryAllocation)?, binary })
    }

    fn share_managed_variables(&mut self, handle: u64) -> Outcome {
        let (id, managed) = (self.load(handle, None)?.id, self.process.modules.modules[&handle].managed.clone());
        if !managed.is_empty() {
            self.share(self.process.device.globals(id), true)?;
        }
        for pointer in managed {
            let address = self.variable(pointer)?.start;
            self.host.put(pointer, address)?;
            // The program names it by what the pointer holds.
            let variables = &mut self.process.modules.variables;
            variables.insert(address, variables[&pointer].clone());
        }
        Ok(())
    }
}
