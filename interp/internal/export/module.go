package export

import (
	"errors"
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/runnel-go/runnel"
	"github.com/runnel-go/runnel/interp/internal/std"
)

// libraryDir is where a module keeps its copy of Runnel's packages.
const libraryDir = "third_party/runnel"

// Files are the contents of a module, by slash-separated path.
type files map[string][]byte

// A library gathers the packages of Runnel that a program imports.
type library struct {
	source       fs.FS
	files        files
	seen         map[string]bool
	dependencies bool // some package imports another module
}

// addModule makes a program into a module that needs no checkout.
func addModule(program files, name string) error {
	l := &library{source: runnel.Source, files: files{}, seen: map[string]bool{}}
	for name, text := range program {
		if path.Ext(name) == ".go" {
			if err := l.addImports(name, text); err != nil {
				return err
			}
		}
	}
	if err := l.addTree("LICENSE"); err != nil {
		return err
	}
	text, err := fs.ReadFile(l.source, "go.mod")
	if err != nil {
		return err
	}
	ours, err := modfile.ParseLax("go.mod", text, nil)
	if err != nil {
		return err
	}
	var requirements string
	if l.dependencies { // which of them the packages need in turn, only the go command knows
		for _, r := range ours.Require {
			requirements += fmt.Sprintf("\t%s %s // indirect\n", r.Mod.Path, r.Mod.Version)
		}
		requirements = "\nrequire (\n" + requirements + ")\n"
		if program["go.sum"], err = fs.ReadFile(l.source, "go.sum"); err != nil {
			return err
		}
	}
	l.files["go.mod"] = fmt.Appendf(nil, "module %s\n\ngo %s\n%s", modulePath, ours.Go.Version, requirements)
	program["go.mod"] = fmt.Appendf(nil, "module example.com/%s\n\ngo %s\n\nrequire %s v0.0.0\n%s\nreplace %[3]s => ./%[5]s\n",
		name, strings.TrimPrefix(std.GoVersion, "go")+".0", modulePath, requirements, libraryDir)
	for name, text := range l.files {
		program[path.Join(libraryDir, name)] = text
	}
	return nil
}

func (l *library) addImports(name string, text []byte) error {
	file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ImportsOnly)
	if err != nil {
		return err
	}
	for _, spec := range file.Imports {
		importPath, _ := strconv.Unquote(spec.Path.Value)
		if dir, ours := strings.CutPrefix(importPath, modulePath+"/"); ours {
			err = errors.Join(err, l.addPackage(dir))
		} else if host, _, _ := strings.Cut(importPath, "/"); strings.Contains(host, ".") {
			l.dependencies = true
		}
	}
	return err
}

var embedDirective = regexp.MustCompile(`(?m)^//go:embed (.+)$`)

func (l *library) addPackage(dir string) error {
	if l.seen[dir] {
		return nil
	}
	l.seen[dir] = true
	entries, err := fs.ReadDir(l.source, dir)
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if ext := path.Ext(name); ext != ".go" && ext != ".s" && ext != ".h" || strings.HasSuffix(name, "_test.go") {
			continue
		}
		if err = errors.Join(err, l.addTree(name)); path.Ext(name) != ".go" {
			continue
		}
		err = errors.Join(err, l.addImports(name, l.files[name]))
		for _, directive := range embedDirective.FindAllSubmatch(l.files[name], -1) {
			for pattern := range strings.FieldsSeq(string(directive[1])) {
				err = errors.Join(err, l.addTree(path.Join(dir, strings.TrimPrefix(strings.Trim(pattern, "\"`"), "all:"))))
			}
		}
	}
	return err
}

// addTree adds the files that match a pattern, and those in the folders that do.
func (l *library) addTree(pattern string) error {
	matches, err := fs.Glob(l.source, pattern)
	for _, match := range matches {
		err = errors.Join(err, fs.WalkDir(l.source, match, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				l.files[name], err = fs.ReadFile(l.source, name)
			}
			return err
		}))
	}
	return err
}

var notInModuleName = regexp.MustCompile(`[^a-z0-9_]+`)

// moduleName is also what go build calls the program.
func moduleName(dir string) string {
	if name := strings.Trim(notInModuleName.ReplaceAllString(strings.ToLower(filepath.Base(dir)), "-"), "-"); name != "" {
		if module.CheckPath("example.com/"+name) == nil && name != "data" && name != "third_party" {
			return name
		}
	}
	return "pipeline"
}

// write puts the files in dir, which must be empty or missing. If that fails it leaves none of them.
func (f files) write(dir string) (err error) {
	if entries, err := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty; choose a new folder", dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	defer func() {
		for name := range f {
			if top, _, _ := strings.Cut(name, "/"); err != nil {
				_ = os.RemoveAll(filepath.Join(dir, top)) // the first error is the one to report
			}
		}
	}()
	for name, text := range f {
		name = filepath.Join(dir, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(name, text, 0o666); err != nil {
			return err
		}
	}
	return nil
}
