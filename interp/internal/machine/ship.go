package machine

import (
	"context"
	"os"
	"path/filepath"
	"unsafe"

	"github.com/runnel-go/runnel/interp/internal/code"
	"github.com/runnel-go/runnel/interp/internal/native"
)

// Open returns the function of a func value and what it captured, or nil if no cell made it.
func Open(fn unsafe.Pointer) (*Function, unsafe.Pointer) {
	if c := closureOf(fn); c != nil {
		return c.fn, c.env
	}
	return nil, nil
}

// CloseShared is Close outside any job.
func (f *Function) CloseShared(env unsafe.Pointer) unsafe.Pointer { return f.newClosure(env, true) }

// Loops returns what the job has bound, each loop once.
func (j *Job) Loops() []native.LoopSpec {
	j.mu.Lock()
	defer j.mu.Unlock()
	return distinctLoops(j.bindings)
}

// Package compiles functions and loops for another process, and returns the
// plugin as a file for [Machine.Preload]. It returns none if nothing is to be compiled.
func (m *Machine) Package(ctx context.Context, roots []code.Callee, loops []native.LoopSpec) (files map[string][]byte, err error) {
	files = map[string][]byte{}
	if m.mode == Never || len(roots) == 0 {
		return files, nil
	}
	path, err := native.Build(ctx, roots, loops)
	if err == nil {
		files[filepath.Base(path)], err = os.ReadFile(path)
	}
	return files, err
}

// Preload installs the plugin in dir that Package made from the same functions and loops.
func (m *Machine) Preload(dir string, roots []code.Callee, loops []native.LoopSpec) error {
	plugin, err := native.Load(dir, m.world, roots, loops)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.install(plugin, loops)
	return nil
}
