package engine

import (
	"fmt"
	"os"
	"strings"

	"github.com/runnel-go/runnel/engine/internal/format"
	"github.com/runnel-go/runnel/engine/internal/source"
)

// InferSchema returns Go source that declares a type Row for a CSV or JSON file,
// and reads the file with it. It judges by the first 100,000 records, and of a
// folder or a glob by the first file.
func InferSchema(path string) (string, error) {
	files, err := source.List(path)
	if err != nil {
		return "", err
	} else if len(files) == 0 {
		return "", fmt.Errorf("there is no file in %s", path)
	}
	raw, err := os.Open(files[0].Path)
	if err != nil {
		return "", format.Unreadable(files[0].Path, err)
	}
	defer func() { _ = raw.Close() }() // it was only read
	file, err := format.Open(raw, format.Opening{})
	if err != nil {
		return "", err
	}
	schema, err := format.Infer(file)
	if err != nil {
		return "", err
	}
	text := "type Row " + schema.Type + "\n\n"
	if schema.Records == format.SchemaRows {
		text += "// Judged by the first 100,000 records.\n"
	}
	for _, doubt := range schema.Doubts {
		text += "// " + doubt + "\n"
	}
	read, sample := "ReadCSV", "Row{}"
	if schema.JSON {
		read = "ReadJSON"
	}
	if !strings.ContainsAny(schema.Type, "{[") {
		sample = "*new(Row)"
	}
	return fmt.Sprintf("%srows := env.%s(%q, %s)\n", text, read, path, sample), nil
}
