package config

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
)

// SystemFile has no variable of ours to move it, which would undo its locks.
func SystemFile() string {
	if runtime.GOOS == "windows" {
		return filepath.Join(cmp.Or(os.Getenv("ProgramData"), `C:\ProgramData`), "holonomy", "config.toml")
	}
	return "/etc/holonomy/config.toml"
}

// UserFile is a file in the user's configuration directory, or "" for a user with no home.
func UserFile(name string) string { return below(os.UserConfigDir, "holonomy", name) }

// StateFile is a file in the user's state directory, or "" for a user with no home.
func StateFile(name string) string {
	switch dir := os.Getenv("XDG_STATE_HOME"); {
	case runtime.GOOS == "windows":
		return below(os.UserCacheDir, "holonomy", name) // %LocalAppData%
	case runtime.GOOS == "darwin":
		return UserFile(name)
	case filepath.IsAbs(dir):
		return filepath.Join(dir, "holonomy", name)
	}
	return below(os.UserHomeDir, ".local", "state", "holonomy", name)
}

func below(root func() (string, error), names ...string) string {
	dir, err := root()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, filepath.Join(names...))
}
