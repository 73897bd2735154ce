package checkpoint

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
)

// A Store is the folder of one job's checkpoints, which one run at a time can open.
//
// It keeps only the latest. Sinks have published what that one covers, so going
// back to an earlier one would repeat output.
type Store struct {
	Dir  string
	ID   string // random, and kept in Dir, so that stores with one path on different machines differ
	lock *flock.Flock
}

const finished = ".finished"

var (
	plainName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,59}$`)
	oddRuns   = regexp.MustCompile(`[^a-z0-9]+`)
	fileName  = regexp.MustCompile(`^chk-(\d{1,18})(\` + finished + `|\` + unfinished + `)?$`)
)

// FolderFor gives different jobs different folders, even where letter case is ignored.
func FolderFor(job string) string {
	if job == "" {
		return "_unnamed"
	}
	if plainName.MatchString(job) {
		return job
	}
	readable := strings.Trim(oddRuns.ReplaceAllString(strings.ToLower(job), "-"), "-")
	return fmt.Sprintf("%.40s.%.6x", cmp.Or(readable, "job"), sha256.Sum256([]byte(job)))
}

// Open opens the store of the named job under root, making it if need be.
func Open(root, job string) (*Store, error) {
	dir, err := filepath.Abs(filepath.Join(root, FolderFor(job)))
	if err == nil {
		err = makeDir(dir)
	}
	if err != nil {
		return nil, err
	}
	if theirs, _ := fs.Glob(os.DirFS(dir), "run-*/chk-*/_metadata"); theirs != nil { // the pattern is valid
		return nil, fmt.Errorf("a job on a cluster has unfinished work in %s, and only a cluster can resume it; to start afresh, delete that folder or give this job another name", dir)
	}
	s := &Store{Dir: dir, lock: flock.New(filepath.Join(dir, "lock"))}
	switch locked, err := s.lock.TryLock(); {
	case err != nil:
		return nil, err
	case !locked:
		return nil, fmt.Errorf("a job that is still running keeps its checkpoints in %s; cancel it, or give this one another name, as in Execute(\"second\")", dir)
	}
	if err := s.loadID(); err != nil {
		return nil, errors.Join(err, s.lock.Close())
	}
	return s, nil
}

// loadID reads or creates the ID. If a crash loses it, only uncommitted output of that run is left behind.
func (s *Store) loadID() error {
	path := filepath.Join(s.Dir, "id")
	id, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(id) == 0 {
		id = []byte(rand.Text())
		err = os.WriteFile(path, id, 0o600)
	}
	s.ID = string(id)
	return err
}

// makeDir is os.MkdirAll whose folders survive a loss of power.
func makeDir(dir string) error {
	existing := dir
	for _, err := os.Stat(existing); err != nil && existing != filepath.Dir(existing); _, err = os.Stat(existing) {
		existing = filepath.Dir(existing)
	}
	err := os.MkdirAll(dir, 0o777)
	for ; err == nil && dir != existing; dir = filepath.Dir(dir) {
		err = syncDir(filepath.Dir(dir))
	}
	return err
}

// Close lets another run open the store.
func (s *Store) Close() error { return s.lock.Close() }

func (s *Store) path(id int64) string { return filepath.Join(s.Dir, fmt.Sprint("chk-", id)) }

// each calls see for every checkpoint file.
func (s *Store) each(see func(name string, id int64, suffix string)) error {
	entries, err := os.ReadDir(s.Dir)
	for _, entry := range entries {
		if m := fileName.FindStringSubmatch(entry.Name()); m != nil {
			id, _ := strconv.ParseInt(m[1], 10, 64) // 18 digits fit
			see(filepath.Join(s.Dir, entry.Name()), id, m[2])
		}
	}
	return err
}

// Latest returns the number of the latest checkpoint, or 0, and its path unless its job finished.
func (s *Store) Latest() (id int64, path string, err error) {
	err = s.each(func(name string, n int64, suffix string) {
		if suffix != unfinished && n > id {
			if id, path = n, name; suffix == finished {
				path = ""
			}
		}
	})
	return id, path, err
}

// Create starts the checkpoint of the given number.
func (s *Store) Create(id int64) (*Writer, error) { return Create(s.path(id)) }

// Adopt makes a committed file the latest checkpoint, and drops those before it.
// The file is one that Create started, or else a savepoint, which is copied.
func (s *Store) Adopt(path string, latest int64) error {
	if path != s.path(latest) {
		if err := copyFile(path, s.path(latest)); err != nil {
			return err
		}
	}
	return s.each(func(name string, id int64, _ string) {
		if id != latest {
			_ = os.Remove(name) // harmless if it stays, and the next call tries again
		}
	})
}

// Finish notes that the job has finished with the given checkpoint, so that the next run starts afresh.
func (s *Store) Finish(id int64) error { return rename(s.path(id), s.path(id)+finished) }

// CreateSavepoint starts a file with a new name in dir for a snapshot.
func CreateSavepoint(dir string, snapshot *Snapshot) (*Writer, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = makeDir(dir)
	}
	if err != nil {
		return nil, err
	}
	return Create(filepath.Join(dir, fmt.Sprintf("savepoint-%d-%.10s", snapshot.ID, strings.ToLower(snapshot.Token))))
}
