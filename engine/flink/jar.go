package flink

import (
	"archive/zip"
	"bytes"
	"debug/buildinfo"
	"embed"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
)

//go:embed bridge/classes
var bridge embed.FS

// A Graph is a job as the bridge builds it.
type Graph struct {
	Name       string
	Fragments  []Fragment // inputs first
	HasResults bool       // the job waits for its client to fetch its notes
	Options    map[string]string
	// Folder is the URI under which the job's runs keep their checkpoints, if one
	// is to resume from another. The bridge decides on that, as only it can look there.
	Folder    string
	Savepoint string // to start from, unless the run that is resumed did
}

// An order is all that the bridge is told, as job.json.
type order struct {
	*Graph
	ID                       string
	States                   map[string]string // of the cluster's other jobs, by their IDs
	Args, Files              []string
	Platform, PlatformAdvice string
}

// A Fragment is a part of a job that has one worker in each subtask. It has
// either inputs or sources.
type Fragment struct {
	Parallelism int
	Inputs      []Edge
	Steps       []Step
}

// An Edge leads into a fragment from another.
type Edge struct {
	ID, From int
	Name     string
}

// A Step is an operator as Flink shows it and keeps its state.
type Step struct {
	ID                     int
	UID, Name, Description string
	Keyed                  bool
}

// Slots returns how many task slots the job takes.
func (g *Graph) Slots() (slots int) {
	for _, f := range g.Fragments {
		slots = max(slots, f.Parallelism)
	}
	return slots
}

// A Program is what TaskManagers run as the worker, in a folder that holds its files.
type Program struct {
	Executable string // a path on this machine
	Args       []string
	Files      map[string][]byte
	// PlatformAdvice says what to do if the cluster cannot run the executable.
	PlatformAdvice string
}

func (p Program) platform() (string, error) {
	info, err := buildinfo.ReadFile(p.Executable)
	if err != nil {
		return "", fmt.Errorf("the worker: %w", err)
	}
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	return settings["GOOS"] + "/" + settings["GOARCH"], nil
}

// writeJar packs the bridge, the graph and the worker. Nothing is compressed:
// each subtask would spend longer on undoing that than the network saves.
func writeJar(w io.Writer, o order, p Program) error {
	executable, err := os.Open(p.Executable)
	if err != nil {
		return err
	}
	defer executable.Close() //nolint:errcheck // it is only read
	o.Args, o.Files, o.PlatformAdvice = p.Args, append(slices.Sorted(maps.Keys(p.Files)), "worker"), p.PlatformAdvice
	job, err := json.Marshal(o)
	if err != nil {
		return err
	}
	entries := map[string]io.Reader{"runnel/job.json": bytes.NewReader(job), "runnel/files/worker": executable}
	for name, data := range p.Files {
		entries["runnel/files/"+name] = bytes.NewReader(data)
	}
	jar := zip.NewWriter(w)
	classes, _ := fs.Sub(bridge, "bridge/classes") // the name is valid
	if err := jar.AddFS(classes); err != nil {
		return err
	}
	for name, content := range entries {
		entry, err := jar.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
		if err != nil {
			return err
		}
		if _, err := io.Copy(entry, content); err != nil {
			return err
		}
	}
	return jar.Close()
}
