// Package wire carries Jupyter messages over ZeroMQ: it listens, signs, checks
// and frames, and knows nothing of what the messages mean.
package wire

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strconv"
)

// A Connection is the content of a connection file.
type Connection struct {
	Transport string `json:"transport"`
	IP        string `json:"ip"`
	Key       string `json:"key"`
	Scheme    string `json:"signature_scheme"`
	Shell     int    `json:"shell_port"`
	Control   int    `json:"control_port"`
	Stdin     int    `json:"stdin_port"`
	IOPub     int    `json:"iopub_port"`
	Heartbeat int    `json:"hb_port"`
}

// ReadConnection reads and checks a connection file.
func ReadConnection(path string) (Connection, error) {
	c := Connection{Transport: "tcp", Scheme: "hmac-sha256"}
	data, err := os.ReadFile(path)
	if err != nil {
		return c, err
	}
	switch err := json.Unmarshal(data, &c); {
	case err != nil:
		return c, fmt.Errorf("%s is not a connection file: %w", path, err)
	case c.Transport != "tcp" && c.Transport != "ipc":
		return c, fmt.Errorf("%s: the transport is %q, not tcp or ipc", path, c.Transport)
	case c.IP == "" || min(c.Shell, c.Control, c.Stdin, c.IOPub, c.Heartbeat) <= 0:
		return c, fmt.Errorf("%s: needs ip, shell_port, control_port, stdin_port, iopub_port and hb_port", path)
	case hashes[c.Scheme] == nil:
		return c, fmt.Errorf("%s: the signature scheme is %q, not hmac-sha256 or hmac-sha512", path, c.Scheme)
	case c.Key == "" && c.Transport == "tcp":
		return c, fmt.Errorf("%s: the key is empty, so anyone who can reach the ports could run code", path)
	}
	return c, nil
}

// Address returns where a port of the connection is, for package net.
func (c Connection) Address(port int) (network, address string) {
	if c.Transport == "ipc" {
		return "unix", c.IP + "-" + strconv.Itoa(port)
	}
	if c.IP == "*" {
		c.IP = ""
	}
	return "tcp", net.JoinHostPort(c.IP, strconv.Itoa(port))
}

func (c Connection) listen(port int) (net.Listener, error) {
	network, address := c.Address(port)
	if network != "unix" {
		return net.Listen(network, address)
	}
	if info, err := os.Lstat(address); err == nil && info.Mode().Type() == os.ModeSocket {
		_ = os.Remove(address) // left by a kernel that was killed; Listen says if it is still there
	}
	return net.Listen(network, address)
}
