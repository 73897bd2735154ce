package checkpoint

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/runnel-go/runnel/engine/internal/codec"
	"github.com/runnel-go/runnel/engine/internal/state"
	"github.com/runnel-go/runnel/internal/expect"
)

func TestStoredFieldsHaveExplicitNames(t *testing.T) {
	var check func(reflect.Type)
	check = func(typ reflect.Type) {
		switch typ.Kind() {
		case reflect.Slice, reflect.Map:
			check(typ.Elem())
		case reflect.Struct:
			for field := range typ.Fields() {
				switch name := field.Tag.Get("json"); {
				case !field.IsExported() || name == "-":
				case name == "" || name[0] == ',':
					t.Errorf("%s.%s has no JSON name, so renaming it would change the format", typ, field.Name)
				default:
					check(field.Type)
				}
			}
		}
	}
	check(reflect.TypeFor[Snapshot]())
	check(reflect.TypeFor[Unkeyed]())
}

func getSampleSteps(data codec.Blob) []Step {
	layout := state.Layout{}.With(state.KeyRole, reflect.TypeFor[string]())
	return []Step{
		{ID: "FromData #1", Operator: "FromData", State: state.Descriptor{Settings: state.Settings{Kind: state.SourcePosition}}, Parallelism: 1, Subtasks: []Subtask{{}}},
		{
			ID: "Sum #1", Operator: "Sum", Inputs: []Input{{}}, State: state.NewDescriptor(layout), Parallelism: 1,
			Subtasks: []Subtask{{State: state.Part{Groups: map[int]codec.Blob{5: data}}}},
		},
	}
}

func writeSample(t testing.TB) string {
	path := filepath.Join(t.TempDir(), "chk-1")
	file, err := Create(path)
	expect.NoError(t, err)
	defer file.Discard()
	w := codec.New().NewStreamWriter(file)
	w.String("state")
	blob, err := w.Finish()
	expect.NoError(t, err)
	expect.NoError(t, file.Commit(&Snapshot{ID: 1, Steps: getSampleSteps(blob)}))
	return path
}

func TestStateIsReadFromTheFile(t *testing.T) {
	snapshot, err := Read(writeSample(t))
	expect.NoError(t, err)
	defer snapshot.Close()
	blob := snapshot.Steps[1].Subtasks[0].State.Groups[5]
	expect.Equal(t, len(blob.Data), 0)
	expect.Equal(t, codec.New().NewBlobReader(blob, snapshot.File, nil).String(), "state")
}

// FuzzFile appends a valid checksum, so that its input reaches the decoders of both formats.
func FuzzFile(f *testing.F) {
	for _, path := range []string{writeSample(f), "../../testdata/savepoint-format-1"} {
		data, err := os.ReadFile(path)
		expect.NoError(f, err)
		f.Add(data[:len(data)-crc32.Size])
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		data := binary.BigEndian.AppendUint32(bytes.Clone(body), crc32.Checksum(body, castagnoli))
		snapshot, err := decodeFile(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
		if err != nil {
			return
		}
		checkMatching(t, snapshot)
		for _, step := range snapshot.Steps {
			for _, subtask := range step.Subtasks {
				for _, blob := range subtask.State.Groups {
					if text := codec.New().NewBlobReader(blob, snapshot.File, nil).String(); len(text) > len(data) {
						t.Errorf("read %d bytes from a file of %d", len(text), len(data))
					}
				}
			}
		}
	})
}

func FuzzUnkeyed(f *testing.F) {
	steps := getSampleSteps(codec.Blob{})
	seed, err := (&Unkeyed{Steps: steps, Subtasks: map[string]Subtask{"Sum #1": steps[1].Subtasks[0]}}).Encode()
	expect.NoError(f, err)
	f.Add(seed)
	var format1 bytes.Buffer
	expect.NoError(f, gob.NewEncoder(&format1).Encode(format1Unkeyed{Layout: []format1Step{{"Sum #1", `Sum "totals": main.go:1`, "key string", 1}}}))
	f.Add(format1.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		if u, err := DecodeUnkeyed(data); err == nil {
			checkMatching(t, &Snapshot{Format: u.Format, Steps: u.Steps})
		}
	})
}

// checkMatching fails if two operators get one saved state.
func checkMatching(t *testing.T, snapshot *Snapshot) {
	m, err := Match(snapshot, getSampleSteps(codec.Blob{}), "")
	if err == nil && m.Saved[0] >= 0 && m.Saved[0] == m.Saved[1] {
		t.Errorf("both operators match saved step %d", m.Saved[0])
	}
}
