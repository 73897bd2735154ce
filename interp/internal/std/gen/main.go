// Gen writes the bindings and the archives of package std into the current directory.
//
// It runs itself once with each supported toolchain, which the go command downloads if it must. Runnel's own
// packages have an archive for each too, because export data includes the standard types that it mentions.
//
// It does not import std, so it also runs when a changed API has broken the bindings.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"go/version"
	"log"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"github.com/runnel-go/runnel/interp/internal/std/gen/source"
)

// A release is a supported version of Go.
type release struct {
	toolchain string
	support   []string // the packages that its shims call
}

const supportPrefix = source.Module + "/interp/internal/std/"

// releases are in ascending order. The bindings of each hold what it adds to those before it.
var releases = []release{
	{"go1.26.8", []string{supportPrefix + "coro"}},
	{"go1.27.3", []string{supportPrefix + "coro", supportPrefix + "jsonany"}},
}

// platforms are compared to find what is portable. The first supplies the export data.
var platforms = []string{"linux/amd64", "darwin/arm64", "windows/386"}

func main() {
	log.SetFlags(0)
	log.SetPrefix("gen: ")
	debug.SetGCPercent(400) // nearly everything stays live
	index := flag.Int("release", -1, "index of the release to generate, whose toolchain must have built this program; all by default")
	boundFile := flag.String("bound", "", "with -release, the JSON file that lists what earlier releases have bound")
	flag.Parse()
	var err error
	if *index < 0 {
		err = generateAll()
	} else {
		err = generateRelease(*index, *boundFile)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func generateAll() error {
	directory, err := os.MkdirTemp("", "runnel-gen-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(directory) }()
	for i, r := range releases {
		cmd := exec.Command("go", "run", "./gen", "-release", strconv.Itoa(i), "-bound", filepath.Join(directory, "bound.json"))
		cmd.Env, cmd.Stderr = append(os.Environ(), "GOTOOLCHAIN="+r.toolchain), os.Stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s: %w", r.toolchain, err)
		}
	}
	return nil
}

func generateRelease(index int, boundFile string) error {
	bound := entrySet{}
	if index > 0 {
		text, err := os.ReadFile(boundFile)
		if err != nil {
			return err
		}
		if err := json.Unmarshal(text, &bound); err != nil {
			return err
		}
	}
	if err := releases[index].generate(bound); err != nil {
		return err
	}
	text, err := json.Marshal(bound)
	if err != nil {
		return err
	}
	return os.WriteFile(boundFile, text, 0o600)
}

func (r release) generate(bound entrySet) error {
	own, err := source.Own()
	if err != nil {
		return err
	}
	loader := source.NewLoader()
	var views []map[string]source.Package
	patterns := slices.Concat([]string{"std"}, r.support, own)
	for _, platform := range platforms {
		view, err := loader.Load(platform, patterns...)
		if err != nil {
			return err
		}
		views = append(views, view)
		patterns = []string{"std"} // Runnel's own API is the same everywhere
	}

	groups := map[string][]string{"std": slices.Clone(r.support)}
	for _, p := range slices.Sorted(maps.Keys(views[0])) {
		if offered(p) {
			groups["std"] = append(groups["std"], p)
		}
	}
	for _, p := range own {
		groups[path.Base(p)] = []string{p}
	}

	docs := newDocIndex(loader)
	for group, paths := range groups {
		var apis []*api
		for _, p := range paths {
			a := portableAPI(p, views)
			a.docs = docs.of(a, group != "std")
			apis = append(apis, a)
		}
		if err := r.writeGroup(group, apis, bound); err != nil {
			return fmt.Errorf("%s: %w", group, err)
		}
	}
	return nil
}

func (r release) writeGroup(group string, apis []*api, bound entrySet) error {
	language := version.Lang(r.toolchain)
	file, fileName := bindingsFile{group: group, table: group}, "bind_"+group+".go"
	if r.toolchain != releases[0].toolchain {
		suffix := strings.ReplaceAll(language, ".", "")
		file.table, file.constraint, fileName = suffix, "//go:build "+language, "bind_"+group+"_"+suffix+".go"
	}
	if file.constraint == "" || group == "std" { // Runnel's own API is the same in every release
		code, err := bindings(file, apis, bound)
		if err != nil {
			return err
		}
		if err := os.WriteFile(fileName, code, 0o666); err != nil {
			return err
		}
	}
	data, err := archive(apis)
	if err != nil {
		return err
	}
	directory := filepath.Join("data", language)
	if err := os.MkdirAll(directory, 0o777); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(directory, group+".zip"), data, 0o666)
}
