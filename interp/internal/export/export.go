// Package export writes a session's pipeline as a Go module.
//
// It reads the cells as a list of steps and works out what each may read and
// write (history, facts, with package effects), chooses the job (target), decides how each variable is
// carried (plan), and then edits the user's own text into a program (writer).
package export

import (
	"maps"
	"path/filepath"

	"github.com/runnel-go/runnel/interp/internal/check"
	"github.com/runnel-go/runnel/interp/internal/eval"
)

// A Session is what an export is made from. Its values must hold still meanwhile.
type Session struct {
	eval.History
	// StartedJob reports whether the named cell started a job, even if it then failed.
	StartedJob func(cell string) bool
	// Replaced holds the cells whose sinks a rerun has withdrawn.
	Replaced map[*check.Cell]bool
}

// A Program is a pipeline as the files of package main.
type Program struct {
	About string   // what it runs: "the job of cell 3"
	Notes []string // where it may differ from what the session did

	files files
}

// New returns the program for the named stream or, if stream is empty, for the latest job.
func New(session Session, stream string) (*Program, error) {
	h := newHistory(session)
	target, err := h.target(stream)
	if err != nil {
		return nil, err
	}
	plan, err := newPlan(h, target)
	if err != nil {
		return nil, err
	}
	files, err := writeProgram(plan)
	if err != nil {
		return nil, err
	}
	return &Program{About: target.about, Notes: plan.notes, files: files}, nil
}

// Write writes the program as a module in dir, which must be empty or missing.
func (p *Program) Write(dir string) error {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	module := maps.Clone(p.files)
	if err := addModule(module, moduleName(absolute)); err != nil {
		return err
	}
	return module.write(dir)
}
