//go:build !unix

package source

// identity is only the path here, so a rotated file is recognised as a copy.
func identity(f File) string { return f.Path }
