//! A folder of small files that may vanish, rot or be written by others at any time.
//!
//! A file is a checksum of its name and contents, then the contents. Whatever goes wrong, a
//! look-up only misses.

use serde::{Serialize, de::DeserializeOwned};
use std::fs;
use std::hash::{Hash, Hasher};
use std::io::{self, Write};

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant, SystemTime};
use twox_hash::XxHash64;

const MOST_BYTES: u64 = 64 << 20;
const LONGEST_LIFE: Duration = Duration::from_secs(30 * 24 * 3600);
const CLAIM_BEAT: Duration = Duration::from_millis(50);
const LONGEST_CLAIM: Duration = Duration::from_secs(10);
const SUFFIX: &str = "oclmatrix";

pub fn digest(key: &impl Hash) -> u64 {
    let mut hasher = XxHash64::default();
    key.hash(&mut hasher);
    hasher.finish()
}

#[cfg(unix)]
fn is_private(about: &fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    // SAFETY: geteuid has no preconditions.
    about.uid() == unsafe { libc::geteuid() } && about.mode() & 0o022 == 0
}

/// R's cache folder is in the user's profile, whose access list its files inherit.
#[cfg(windows)]
fn is_private(_: &fs::Metadata) -> bool {
    true
}

#[derive(Clone, Debug, Default)]
pub struct Cache {
    folder: PathBuf,
}

pub struct Claim {
    path: PathBuf,
    _alive: mpsc::Sender<()>,
}

impl Drop for Claim {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

impl Cache {
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn load<T: DeserializeOwned>(&self, key: &impl Hash) -> Option<T> {
        let path = self.path(key);
        // A binary that somebody else could have planted must not reach the driver.
        let about = fs::symlink_metadata(&path).ok()?;

        let file = (about.is_file() && is_private(&about)).then(|| fs::read(path).ok())??;
        let (checksum, contents) = file.split_first_chunk()?;
        let intact = *checksum == digest(&(key, contents)).to_le_bytes();
        intact.then(|| postcard::from_bytes(contents).ok())?
    }

    pub fn store(&self, key: &impl Hash, value: &impl Serialize) {
        let path = self.path(key);
        let draft = path.with_extension(format!("{}.{SUFFIX}", std::process::id()));
        let write = || -> io::Result<()> {
            let contents = postcard::to_stdvec(value).map_err(io::Error::other)?;
            crate::limits::check_file_size(size_of::<u64>() + contents.len())?;
            let mut file = self.create(&draft)?;
            file.write_all(&digest(&(key, &contents[..])).to_le_bytes())?;
            file.write_all(&contents)?;
            fs::rename(&draft, &path)
        };
        if write().is_err() {
            fs::remove_file(&draft).ok();
        }
        self.prune(MOST_BYTES);
    }

    /// Tells other processes that this one is making what belongs under a key, until the result is
    /// dropped. `None` if another says so.
    pub fn claim(&self, key: &impl Hash) -> Option<Claim> {
        let path = self.path(&(key, "claim"));
        let age = || fs::metadata(&path).ok()?.modified().ok()?.elapsed().ok();
        if self.create(&path).is_err() && age().is_some_and(|age| age < 4 * CLAIM_BEAT) {
            return None;
        }
        // A claim lapses soon after its maker has died, and in the end if that hangs.
        let (file, start) = (fs::File::options().write(true).open(&path).ok(), Instant::now());
        let (_alive, dropped) = mpsc::channel::<()>();
        let renew = move || {
            while let Some(file) = file.as_ref().filter(|_| start.elapsed() < LONGEST_CLAIM) {
                file.set_modified(SystemTime::now()).ok();
                if dropped.recv_timeout(CLAIM_BEAT) != Err(mpsc::RecvTimeoutError::Timeout) {
                    break;
                }
            }
        };
        std::thread::Builder::new().spawn(renew).ok();
        Some(Claim { path, _alive })
    }

    /// A new file that only the user can read or write.
    fn create(&self, path: &Path) -> io::Result<fs::File> {
        let (mut folder, mut file) = (fs::DirBuilder::new(), fs::File::options());
        #[cfg(unix)]
        {
            use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
            folder.mode(0o700);
            file.mode(0o600);
        }
        folder.recursive(true).create(&self.folder)?;
        file.write(true).create_new(true).open(path)
    }

    pub fn clear(&self) {
        self.prune(0);
    }

    /// Removes what is old, and then the oldest files beyond `most_bytes`.
    fn prune(&self, most_bytes: u64) {
        let describe = |entry: fs::DirEntry| {
            let about = entry.metadata().ok()?;
            let age = SystemTime::now().duration_since(about.modified().ok()?).unwrap_or_default();
            (entry.path().extension()? == SUFFIX).then(|| (age, about.len().max(1), entry.path()))
        };
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let files = crate::sorted_by_key(entries.filter_map(describe).collect(), |(age, ..)| *age);
        let mut kept = 0;
        for (age, bytes, path) in files {
            kept += bytes;
            if kept > most_bytes || age > LONGEST_LIFE {
                fs::remove_file(path).ok();
            }
        }
    }

    fn path(&self, key: &impl Hash) -> PathBuf {
        self.folder.join(format!("{:016x}.{SUFFIX}", digest(key)))
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use std::os::unix::fs::PermissionsExt;

    fn with_cache(name: &str, test: impl FnOnce(&Cache)) {
        let folder = std::env::temp_dir().join(format!("oclmatrix-{name}-{}", std::process::id()));
        test(&Cache::new(&folder));
        fs::remove_dir_all(folder).unwrap();
    }

    #[test]
    fn damaged_misplaced_and_shared_files_only_miss() {
        with_cache("damage", |cache| {
            cache.store(&"key", &vec![7_u8; 100]);
            assert_eq!(cache.load(&"key"), Some(vec![7_u8; 100]));
            let path = cache.path(&"key");
            let file = fs::read(&path).unwrap();
            fs::copy(&path, cache.path(&"other")).unwrap();
            assert_eq!(cache.load::<Vec<u8>>(&"other"), None);
            for damaged in [&file[..0], &file[..50], &[&file[..50], &[8], &file[51..]].concat()] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(cache.load::<Vec<u8>>(&"key"), None);
            }
            fs::write(&path, file).unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(0o666)).unwrap();
            assert_eq!(cache.load::<Vec<u8>>(&"key"), None);
        });
    }

    #[test]
    fn a_claim_lasts_until_it_is_dropped_or_its_maker_has_died() {
        with_cache("claim", |cache| {
            let claim = cache.claim(&"key").unwrap();
            assert!(cache.claim(&"key").is_none() && cache.claim(&"other").is_some());
            let path = claim.path.clone();
            drop(claim);
            assert!(!path.exists());
            cache.create(&path).unwrap().set_modified(SystemTime::now() - 4 * CLAIM_BEAT).unwrap();
            assert!(cache.claim(&"key").is_some());
        });
    }

    #[test]
    fn pruning_takes_the_old_and_the_excess_and_nothing_foreign() {
        with_cache("prune", |cache| {
            for (key, days) in [("stale", 40), ("older", 2), ("newer", 1)] {
                cache.store(&key, &vec![0_u8; 100]);
                let then = SystemTime::now() - Duration::from_secs(days * 24 * 3600);
                fs::File::open(cache.path(&key)).unwrap().set_modified(then).unwrap();
            }
            assert!(!cache.path(&"stale").exists() && cache.path(&"older").exists());
            cache.prune(150);
            assert!(!cache.path(&"older").exists() && cache.path(&"newer").exists());
            fs::write(cache.folder().join("notes.txt"), "mine").unwrap();
            cache.clear();
            assert_eq!(fs::read_dir(cache.folder()).unwrap().count(), 1);
        });
    }
}
