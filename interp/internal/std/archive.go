package std

import (
	"archive/zip"
	"encoding/json"
	"io"
	"io/fs"
	"sync"
)

var archives struct {
	sync.Mutex
	entries map[string]*zip.File // of the archives opened so far
}

// read returns the package's entry with the given extension from its archive.
func (b *binding) read(ext string) ([]byte, error) {
	entry, err := b.entry(b.path + ext)
	if err != nil {
		return nil, err
	}
	r, err := entry.Open()
	if err != nil {
		return nil, err
	}
	content := make([]byte, entry.UncompressedSize64)
	if _, err := io.ReadFull(r, content); err != nil {
		return nil, err
	}
	return content, r.Close()
}

func (b *binding) entry(name string) (*zip.File, error) {
	archives.Lock()
	defer archives.Unlock()
	if entry, ok := archives.entries[name]; ok {
		return entry, nil
	}
	f, err := data.Open("data/" + GoVersion + "/" + b.archive + ".zip")
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	z, err := zip.NewReader(f.(io.ReaderAt), info.Size())
	if err != nil {
		return nil, err
	}
	if archives.entries == nil {
		archives.entries = map[string]*zip.File{}
	}
	for _, entry := range z.File {
		archives.entries[entry.Name] = entry
	}
	if entry, ok := archives.entries[name]; ok {
		return entry, nil
	}
	return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
}

var docs sync.Map // import path to map[string]string

// Doc returns the doc comment of a package (name ""), a member, or a "Type.Method" or "Type.Field"; "" if there is none.
// Of the standard library's comments it has the first paragraph.
func Doc(path, name string) string {
	if cached, ok := docs.Load(path); ok {
		return cached.(map[string]string)[name]
	}
	b, ok := bindings[path]
	if !ok {
		return ""
	}
	var comments map[string]string
	if text, err := b.read(".docs"); err != nil || json.Unmarshal(text, &comments) != nil {
		return ""
	}
	docs.Store(path, comments)
	return comments[name]
}
