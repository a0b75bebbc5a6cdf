//go:build !unix

package host

// isPrivate is false where a directory's mode keeps nobody out.
func isPrivate(string) bool { return false }
