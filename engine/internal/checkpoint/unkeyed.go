package checkpoint

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/runnel-go/runnel/engine/internal/keys"
)

// Unkeyed is what one subtask on a cluster saves with one Flink operator, apart
// from its key groups. The JSON names are part of the format.
type Unkeyed struct {
	Index    int                `json:"subtaskIndex"`
	Subtasks map[string]Subtask `json:"subtasks"` // by the ID of their step
	// Only the first subtask saves these. The steps are those of the whole job, without their subtasks.
	Steps []Step `json:"operators,omitempty"`
	RunID string `json:"runID,omitempty"`

	Format int `json:"-"` // set by [DecodeUnkeyed]
}

// unkeyedHeading cannot begin the gob stream of format 1.
const unkeyedHeading = "\x00runnel state %d\n"

// Encode returns u in the current format.
func (u *Unkeyed) Encode() ([]byte, error) {
	data, err := json.Marshal(u)
	return append(fmt.Appendf(nil, unkeyedHeading, currentFormat), data...), err
}

// DecodeUnkeyed reads any format.
func DecodeUnkeyed(data []byte) (u *Unkeyed, err error) {
	body, format := bytes.NewReader(data), 1
	if bytes.HasPrefix(data, []byte{0}) {
		_, err = fmt.Fscanf(body, unkeyedHeading, &format)
	}
	switch {
	case err != nil:
	case format == 1:
		u, err = decodeFormat1Unkeyed(body)
	case format == currentFormat:
		u = new(Unkeyed)
		err = json.NewDecoder(body).Decode(u)
	default:
		return nil, fmt.Errorf("is in format %d, but this version of Runnel reads formats 1 to %d", format, currentFormat)
	}
	if err != nil {
		return nil, fmt.Errorf("is damaged: %w", err)
	}
	if u.Index < 0 || u.Index >= keys.Groups {
		return nil, fmt.Errorf("is damaged: the subtask index is %d", u.Index)
	}
	u.Format = format
	return u, validateInputs(u.Steps)
}
