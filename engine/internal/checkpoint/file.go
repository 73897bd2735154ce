// Package checkpoint stores snapshots of jobs in files.
//
// A file is the line "runnel checkpoint 2", the chunks of state in the order in
// which subtasks wrote them, the [Snapshot] as JSON, the size of that JSON in
// 8 bytes, and the CRC-32C of all that. Numbers are big-endian. A file gets its
// name only once it is whole and on disk.
package checkpoint

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/runnel-go/runnel/engine/internal/codec"
)

const (
	currentFormat   = 2
	heading         = "runnel checkpoint %d\n"
	maxHeadingSize  = 32
	sizeFieldLength = 8

	// unfinished marks a file that is still being written.
	unfinished = ".writing"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Writer streams one snapshot to a file. It implements [codec.ChunkWriter].
type Writer struct {
	path string
	file *os.File

	mu       sync.Mutex
	buffer   *bufio.Writer
	checksum hash.Hash32
	size     int64
	err      error
}

// Create starts a file that Commit will name path. The caller must call Discard in any case.
func Create(path string) (*Writer, error) {
	file, err := createUnfinished(path)
	if err != nil {
		return nil, err
	}
	w := &Writer{path: path, file: file, buffer: bufio.NewWriterSize(file, 64<<10), checksum: crc32.New(castagnoli)}
	_, _ = w.WriteChunk(fmt.Appendf(nil, heading, currentFormat)) // it is only buffered
	return w, nil
}

func createUnfinished(path string) (*os.File, error) {
	return os.OpenFile(path+unfinished, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
}

// Path returns the name that the file has after Commit.
func (w *Writer) Path() string { return w.path }

// WriteChunk implements [codec.ChunkWriter].
func (w *Writer) WriteChunk(data []byte) (offset int64, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		_, w.err = io.MultiWriter(w.buffer, w.checksum).Write(data)
	}
	offset, w.size = w.size, w.size+int64(len(data))
	return offset, w.err
}

// Err returns the first failure of WriteChunk.
func (w *Writer) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

// Commit completes the file with the snapshot that refers to its chunks. No chunk may be written during or after it.
func (w *Writer) Commit(s *Snapshot) error {
	s.Platform = codec.Platform
	metadata, err := json.Marshal(s)
	if err != nil {
		return err
	}
	_, _ = w.WriteChunk(binary.BigEndian.AppendUint64(metadata, uint64(len(metadata)))) // the next call returns its error
	if _, err := w.WriteChunk(w.checksum.Sum(nil)); err != nil {
		return err
	}
	return commitFile(w.file, w.path, w.buffer.Flush())
}

// Discard removes the file unless it has been committed.
func (w *Writer) Discard() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.err = cmp.Or(w.err, os.ErrClosed)
	_ = w.file.Close()           // Commit may have closed it
	_ = os.Remove(w.file.Name()) // and renamed it
}

// commitFile syncs, closes and renames a file. It removes it if that fails or if writeErr is set.
func commitFile(file *os.File, path string, writeErr error) error {
	err := writeErr
	if err == nil {
		err = file.Sync()
	}
	err = cmp.Or(err, file.Close())
	if err == nil {
		err = rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // the first error says more
	}
	return err
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }() // it is only read
	file, err := createUnfinished(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	return commitFile(file, to, err)
}

func rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncDir(filepath.Dir(to))
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" { // which cannot sync a folder
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return cmp.Or(dir.Sync(), dir.Close())
}

// Read returns the snapshot in a file, after verifying all of it. The state stays
// in the file, which is open until [Snapshot.Close].
func Read(path string) (*Snapshot, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	var s *Snapshot
	info, err := file.Stat()
	if err == nil {
		s, err = decodeFile(io.NewSectionReader(file, 0, info.Size()))
	}
	if err != nil {
		_ = file.Close() // it was only read
		return nil, fmt.Errorf("%s %w", path, err)
	}
	s.closer = file
	return s, nil
}

func decodeFile(file *io.SectionReader) (s *Snapshot, err error) {
	body, format := io.NewSectionReader(file, 0, max(0, file.Size()-crc32.Size)), 0
	if _, err := fmt.Fscanf(io.NewSectionReader(body, 0, maxHeadingSize), heading, &format); err != nil {
		return nil, errors.New("is damaged, or is not a checkpoint: it does not begin like one")
	}
	if format < 1 || format > currentFormat {
		return nil, fmt.Errorf("is in format %d, but this version of Runnel reads formats 1 to %d", format, currentFormat)
	}
	if err := verifyChecksum(file, body.Size()); err != nil {
		return nil, err
	}
	if format == 1 {
		s, err = decodeFormat1(io.NewSectionReader(body, int64(len(fmt.Sprintf(heading, format))), body.Size()))
	} else {
		s, err = decodeMetadata(body)
	}
	if err != nil {
		return nil, fmt.Errorf("is damaged: %w", err)
	}
	s.Format, s.File = format, body
	return s, s.validate()
}

func verifyChecksum(file *io.SectionReader, bodySize int64) error {
	checksum, stored := crc32.New(castagnoli), make([]byte, crc32.Size)
	_, err := io.Copy(checksum, io.NewSectionReader(file, 0, bodySize))
	if err == nil {
		_, err = file.ReadAt(stored, bodySize)
	}
	if err != nil {
		return fmt.Errorf("cannot be read: %w", err)
	}
	if checksum.Sum32() != binary.BigEndian.Uint32(stored) {
		return errors.New("is damaged: its checksum does not match")
	}
	return nil
}

func decodeMetadata(body *io.SectionReader) (*Snapshot, error) {
	end, sizeField := body.Size()-sizeFieldLength, make([]byte, sizeFieldLength)
	if _, err := body.ReadAt(sizeField, end); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint64(sizeField)
	if size > uint64(end) {
		return nil, fmt.Errorf("its metadata size is %d, but only %d bytes precede it", size, end)
	}
	s := new(Snapshot)
	return s, json.NewDecoder(io.NewSectionReader(body, end-int64(size), int64(size))).Decode(s)
}
