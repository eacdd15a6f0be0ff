//! The loaded function libraries. Only the token's holder changes them or calls into them.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use minium_commands::prelude::*;
use minium_lua::{Export, LibraryHeader, Vm};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use smallvec::SmallVec;

use super::{failed, new_vm, refusal};

pub(super) struct Library {
    pub(super) name: String,
    pub(super) source: Arc<[u8]>,
    pub(super) exports: Vec<Export>,
}

/// What becomes of the loaded libraries when others are installed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Policy {
    /// They stay, and a clash of names is an error.
    Append,
    /// Those with the name of a new one go.
    Replace,
    Flush,
}

#[derive(Default)]
struct Catalog {
    libraries: BTreeMap<String, Arc<Library>>,
    /// By lower-case name: each function's library, and its place there.
    functions: AHashMap<Vec<u8>, (Arc<Library>, usize)>,
}

#[derive(Default)]
pub(super) struct Libraries {
    /// Apart from the state, so that it can be read while a function runs.
    catalog: Mutex<Catalog>,
    vm: Mutex<Option<Vm>>,
}

impl Libraries {
    /// The state in which all functions run, which is made on first use.
    pub(super) fn vm(&self) -> MappedMutexGuard<'_, Vm> {
        MutexGuard::map(self.vm.lock(), |vm| vm.get_or_insert_with(new_vm))
    }

    #[inline]
    pub(super) fn find_function(&self, name: &[u8]) -> Option<(Arc<Library>, usize)> {
        let name: SmallVec<u8, 64> = name.iter().map(u8::to_ascii_lowercase).collect();
        self.catalog.lock().functions.get(&*name).cloned()
    }

    pub(super) fn contains(&self, name: &str) -> bool {
        self.catalog.lock().libraries.contains_key(name)
    }

    /// In the order of their names.
    pub(super) fn all(&self) -> Vec<Arc<Library>> {
        self.catalog.lock().libraries.values().cloned().collect()
    }

    /// The number of libraries, and of functions.
    pub(super) fn counts(&self) -> (usize, usize) {
        let catalog = self.catalog.lock();
        (catalog.libraries.len(), catalog.functions.len())
    }

    /// Installs all of `sources`, or changes nothing.
    pub(super) fn install(
        &self,
        sources: &[impl AsRef<[u8]>],
        policy: Policy,
        memory_limit: usize,
    ) -> Result {
        let vm = &mut *self.vm();
        vm.set_memory_limit(memory_limit);
        let mut loaded = Vec::new();
        let outcome = sources.iter().try_for_each(|source| {
            loaded.push(Arc::new(load(vm, source.as_ref())?));
            Ok(())
        });

        let mut catalog = self.catalog.lock();
        if let Err(error) = outcome.and_then(|()| catalog.check(&loaded, policy)) {
            loaded.into_iter().for_each(|library| unload(vm, library));
            return Err(error);
        }
        let displaced: Vec<_> = match policy {
            Policy::Flush => catalog.libraries.keys().cloned().collect(),
            _ => loaded.iter().map(|library| library.name.clone()).collect(),
        };
        for library in displaced.iter().filter_map(|name| catalog.remove(name)) {
            unload(vm, library);
        }
        loaded.into_iter().for_each(|library| catalog.add(library));
        Ok(())
    }

    /// False if there is no such library.
    pub(super) fn delete(&self, name: &str) -> bool {
        let library = self.catalog.lock().remove(name);
        library
            .map(|library| unload(&mut self.vm(), library))
            .is_some()
    }

    pub(super) fn flush(&self) {
        *self.catalog.lock() = Catalog::default();
        *self.vm.lock() = None;
    }
}

impl Catalog {
    /// Makes sure that no two libraries, and no two functions, would share a name.
    fn check(&self, newcomers: &[Arc<Library>], policy: Policy) -> Result {
        let mut names = AHashSet::new();
        for Library { name, .. } in newcomers.iter().map(Arc::as_ref) {
            let is_taken = policy == Policy::Append && self.libraries.contains_key(name);
            if is_taken || !names.insert(name) {
                return Err(Error::message(format_args!(
                    "Library {name} already exists"
                )));
            }
        }

        let stays = |library: &Library| policy != Policy::Flush && !names.contains(&library.name);
        let mut functions = AHashSet::new();
        for export in newcomers.iter().flat_map(|library| &library.exports) {
            let key = export.name.to_ascii_lowercase();
            let owner = self.functions.get(&key);
            if owner.is_some_and(|(library, _)| stays(library)) || !functions.insert(key) {
                let name = &export.name;
                return Err(Error::concat(&[b"ERR Function ", name, b" already exists"]));
            }
        }
        Ok(())
    }

    fn add(&mut self, library: Arc<Library>) {
        for (place, export) in library.exports.iter().enumerate() {
            let key = export.name.to_ascii_lowercase();
            self.functions.insert(key, (Arc::clone(&library), place));
        }
        self.libraries.insert(library.name.clone(), library);
    }

    fn remove(&mut self, name: &str) -> Option<Arc<Library>> {
        let library = self.libraries.remove(name)?;
        for export in &library.exports {
            self.functions.remove(&export.name.to_ascii_lowercase());
        }
        Some(library)
    }
}

fn load(vm: &mut Vm, source: &[u8]) -> Result<Library> {
    let header = LibraryHeader::parse(source).map_err(refusal)?;
    Ok(Library {
        exports: vm.load_library(header.body).map_err(failed)?,
        name: header.name,
        source: source.into(),
    })
}

fn unload(vm: &mut Vm, library: Arc<Library>) {
    let exports = Arc::into_inner(library).map(|library| library.exports);
    for export in exports.into_iter().flatten() {
        vm.release(export.function);
    }
}
