package holonomy

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/knadh/koanf/parsers/toml/v2"
	"github.com/knadh/koanf/parsers/yaml"
	"github.com/knadh/koanf/providers/rawbytes"
	"github.com/knadh/koanf/v2"

	"github.com/holonomy-go/holonomy/internal/charset"
	"github.com/holonomy-go/holonomy/ports"
)

const (
	projectFile = ".holonomy.toml"
	lockedKey   = "locked"
)

// systemFile has no variable of ours to move it, which would undo its locks.
func systemFile() string {
	if runtime.GOOS == "windows" {
		return filepath.Join(cmp.Or(os.Getenv("ProgramData"), `C:\ProgramData`), "holonomy", "config.toml")
	}
	return "/etc/holonomy/config.toml"
}

// userFile and stateFile return "" for a user with no home.
func userFile(name string) string { return below(os.UserConfigDir, "holonomy", name) }

func stateFile(name string) string {
	switch dir := os.Getenv("XDG_STATE_HOME"); {
	case runtime.GOOS == "windows":
		return below(os.UserCacheDir, "holonomy", name) // %LocalAppData%
	case runtime.GOOS == "darwin":
		return userFile(name)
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

type presence bool

const optional, required presence = false, true

func readFile(path string, need presence) (layer, error) {
	l, locked, err := readFileWithLocks(path, need)
	if err == nil && len(locked) > 0 {
		err = ports.Errorf(ports.ErrInvalid, "%s: only the system's file, %s, can lock keys; move %q there", l.source, systemFile(), lockedKey)
	}
	return l, err
}

func readFileWithLocks(path string, need presence) (l layer, locked []string, err error) {
	data, err := os.ReadFile(path)
	if need == optional && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)) {
		return layer{}, nil, nil
	}
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return layer{}, nil, ports.Errorf(ports.ErrInvalid, "the configuration cannot be read: %w", err)
	}
	return parseFile(path, data)
}

func parseFile(path string, data []byte) (l layer, locked []string, err error) {
	entries, err := decode(path, data)
	if err != nil {
		return layer{}, nil, ports.Errorf(ports.ErrInvalid, "%s: %w", path, err)
	}
	l = layer{source: path, dir: filepath.Dir(path), values: map[string]string{}}
	all := entries.All()
	for _, entry := range entries.Keys() {
		name, value := strings.ReplaceAll(entry, entries.Delim(), "."), all[entry]
		if name == lockedKey {
			if locked, err = lockedKeys(value, path); err != nil {
				return layer{}, nil, err
			}
		} else if err := l.add(name, value); err != nil {
			return layer{}, nil, err
		}
	}
	return l, locked, nil
}

func decode(path string, data []byte) (*koanf.Koanf, error) {
	data, err := charset.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("it %w", err)
	}
	var format koanf.Parser = toml.Parser()
	if ext := strings.ToLower(filepath.Ext(path)); ext == ".yaml" || ext == ".yml" || ext == ".json" {
		format = yaml.Parser()
	}
	// With a dot for delimiter, a key given both flat and nested would lose one
	// of its values at random.
	entries := koanf.New("\x00")
	err = entries.Load(rawbytes.Provider(data), format)
	if e, ok := errors.AsType[interface {
		error
		Position() (line, column int)
	}](err); ok {
		line, _ := e.Position()
		err = fmt.Errorf("line %d: %w", line, err)
	}
	if err != nil && slices.Contains(data, '\\') {
		err = fmt.Errorf("%w; write a path with backslashes in single quotes", err)
	}
	return entries, err
}

func (l layer) add(name string, value any) error {
	table, isTable := value.(map[string]any)
	isSection := strings.HasPrefix(name, "plugins.") && isTable || slices.ContainsFunc(keys, func(k key) bool { return strings.HasPrefix(k.name, name+".") })
	switch {
	case isSection && (value == nil || isTable && len(table) == 0):
		return nil
	case lastPart(name) == lockedKey:
		return ports.Errorf(ports.ErrInvalid, "%s: %q is inside a section; move it to the top of the file", l.source, lockedKey)
	}
	if err := checkKey(name, l.source); err != nil {
		return err
	}
	setting := Setting{Key: name, Source: l.source}
	if _, repeated := l.values[name]; repeated {
		return setting.invalid(errors.New("it is given twice; keep one"))
	}
	switch value := value.(type) {
	case []any:
		if takesList(name) {
			var texts []string
			for _, item := range value {
				texts = append(texts, fmt.Sprint(item))
			}
			l.values[name] = strings.Join(texts, ",")
			return nil
		}
	case string, bool:
		l.values[name] = fmt.Sprint(value)
		return nil
	case int, int64:
		if name == "read.max_requests" || mayBeSecret(name) {
			l.values[name] = fmt.Sprint(value)
			return nil
		}
	}
	// Elsewhere a number is not taken as text: YAML reads the key id 0123 as 83.
	return setting.invalid(errors.New(`it must be text in quotes, such as "15m", or true or false`))
}

func lockedKeys(value any, source string) ([]string, error) {
	list, ok := value.([]any)
	if !ok {
		return nil, ports.Errorf(ports.ErrInvalid, `%s: %q must be a list of keys, such as ["kms.provider"]`, source, lockedKey)
	}
	var names []string
	for _, item := range list {
		name := fmt.Sprint(item)
		if err := checkKey(name, source); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}
