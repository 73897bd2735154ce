package state

import (
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/runnel-go/runnel/engine/internal/codec"
)

// A Restorer holds what is needed to decode the state in one snapshot.
type Restorer struct {
	Codec *codec.Codec
	File  *io.SectionReader // nil if all blobs are inline
	// IsSavepoint is set if the user chose the snapshot, and so expects fields to be dropped.
	IsSavepoint bool
	// Report tells the user of state that is dropped.
	Report func(message string)
}

func (r *Restorer) newReader(blob codec.Blob, m *codec.Migrator) *codec.Reader {
	return r.Codec.NewBlobReader(blob, r.File, m)
}

// readValue calls read with a reader that migrates the saved value to type t.
func (r *Restorer) readValue(saved Value, t reflect.Type, read func(*codec.Reader)) error {
	m := new(codec.Migrator)
	if err := m.Register(saved.Schema, t); err != nil {
		return fmt.Errorf("the saved state cannot be converted: %w", err)
	}
	reader := r.newReader(saved.Data, m)
	read(reader)
	if reader.Err() != nil {
		return reader.Err()
	}
	return r.checkRemovedFields(m)
}

// checkRemovedFields reports the fields whose values m has skipped. It refuses
// an automatic resume if they may have been renamed.
func (r *Restorer) checkRemovedFields(m *codec.Migrator) error {
	removed, added := strings.Join(m.RemovedFields, ", "), strings.Join(m.AddedFields, ", ")
	if removed != "" && added != "" && !r.IsSavepoint {
		return fmt.Errorf("the saved field %s is gone and the field %s is new, so a rename would lose its values; "+
			"keep the saved name, or pass this checkpoint to RestoreFromSavepoint to drop them", removed, added)
	}
	if removed != "" {
		r.Report("dropped the saved values of the removed field " + removed)
	}
	return nil
}
