package source

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"reflect"
	"strings"
	"time"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/format"
)

// Socket is the lines that a TCP server sends until it closes the connection.
type Socket struct {
	Address   string
	Delimiter string // "" is LF or CRLF
	Retries   int    // in a row; negative means without end
	Delay     time.Duration
}

// Readers implements [flow.Source].
func (s Socket) Readers(subtasks []*flow.Subtask) ([]flow.Reader, error) {
	return Feeds(subtasks, reflect.TypeFor[string](), func(f *Feed) func() error {
		f.steady = false
		return func() error {
			for retries := 0; ; retries++ {
				before := f.written.Load()
				err := s.read(f)
				if f.written.Load() > before {
					retries = 0
				}
				if retries == s.Retries || errors.Is(err, format.ErrLongRecord) {
					return err
				}
				flow.Receive(f.sub.Thread, time.After(s.Delay))
			}
		}
	}), nil
}

// Dial connects to a TCP server. The connection is closed when ctx ends or hangUp is called.
func Dial(ctx context.Context, address string) (conn net.Conn, hangUp func() error, err error) {
	conn, err = (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot connect to %s: %w; is a server listening there?", address, format.RootCause(err))
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() }) // the job has ended, for a reason of its own
	return conn, func() error { stop(); return conn.Close() }, nil
}

func (s Socket) read(f *Feed) error {
	conn, hangUp, err := Dial(f.sub.Job().Context, s.Address)
	if err != nil {
		return err
	}
	defer func() { _ = hangUp() }() // nothing was written, so nothing can be lost
	lines := bufio.NewScanner(conn)
	lines.Buffer(nil, format.MaxRecord+len(s.Delimiter)+len("\r\n"))
	lines.Split(s.splitter(lines))
	for prefix := "\ufeff"; lines.Scan(); prefix = "" {
		directOf[string]{}.put(f, strings.TrimPrefix(lines.Text(), prefix))
	}
	if err = lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		err = format.ErrLongRecord
	}
	if err != nil {
		return fmt.Errorf("reading from %s: %w", s.Address, format.RootCause(err))
	}
	return nil
}

// splitter searches each byte once, however slowly a long record arrives.
func (s Socket) splitter(lines *bufio.Scanner) bufio.SplitFunc {
	delimiter, searched := []byte(cmp.Or(s.Delimiter, "\n")), 0
	return func(data []byte, atEOF bool) (advance int, record []byte, err error) {
		if i := bytes.Index(data[searched:], delimiter); i >= 0 {
			advance, record = searched+i+len(delimiter), data[:searched+i]
		} else if atEOF && len(data) > 0 && lines.Err() == nil { // what a broken connection cut short is no record
			advance, record = len(data), data
		} else {
			searched = max(0, len(data)-len(delimiter)+1)
			return 0, nil, nil
		}
		if searched = 0; string(delimiter) == "\n" {
			record = bytes.TrimSuffix(record, []byte("\r"))
		}
		return advance, record, nil
	}
}
