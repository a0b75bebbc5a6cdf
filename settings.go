package holonomy

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/domain/identity"
	"github.com/holonomy-go/holonomy/ports"
)

const fromDefault = "default"

// A Setting is a key's value and where that came from.
type Setting struct {
	Key string `json:"key"`
	// Value is empty if the key has none, or if an option gave the port that it configures.
	Value string `json:"value"`
	// Source is "default", "option", "option WithKMS" and the like, a variable's
	// name or a file's path.
	Source string `json:"source"`
	// Locked is set if the system's file forbids changing the value.
	Locked bool `json:"locked"`
}

func (s Setting) invalid(err error) error {
	return ports.Errorf(ports.ErrInvalid, "%s (from %s): %w", s.Key, s.Source, err)
}

// Settings returns every key as [Open] would find it, including those that Open
// would refuse to honour. Tokens, and the credentials and query of a URL, are
// hidden.
func Settings(opts ...Option) ([]Setting, error) {
	s, err := load(newOptions(opts))
	if err != nil {
		return nil, err
	}
	var list []Setting
	for _, k := range slices.Concat(keys, pluginKeys(nil, slices.Collect(maps.Keys(s)))) {
		setting := s[k.name]
		setting.Value = shown(setting)
		list = append(list, setting)
	}
	return list, nil
}

func shown(s Setting) string {
	if s.Value != "" && mayBeSecret(s.Key) {
		return "***"
	}
	return redact(s.Value)
}

// redact does not parse a URL, because a password may hold any character unescaped.
func redact(value string) string {
	if scheme, rest, isURL := strings.Cut(value, "://"); isURL {
		at := strings.LastIndex(rest, "@")
		if query := strings.IndexAny(rest, "?#"); query >= 0 {
			rest = rest[:query+1] + "***"
			if query < at { // there is no telling where the password ends
				rest, at = "***", -1
			}
		}
		if at >= 0 {
			rest = "***" + rest[at:]
		}
		value = scheme + "://" + rest
	}
	return identity.Scrub(value)
}

// settings holds every key by name, with nothing hidden.
type settings map[string]Setting

// A layer is what one source says: the values by key, not yet parsed.
type layer struct {
	source, dir string
	values      map[string]string
	// found marks a job file, or a .holonomy.toml that nobody named.
	found bool
}

func load(o *options) (settings, error) {
	system, locked, err := readFileWithLocks(o.systemFile, optional)
	if err != nil {
		return nil, err
	}
	higher, err := higherLayers(o)
	if err != nil {
		return nil, err
	}
	s, replaced := settings{}, o.replaced()
	layers := append([]layer{system}, higher...)
	for _, port := range []string{"kms", "storage"} { // a route would be a way round the lock
		if slices.Contains(locked, port+".provider") {
			locked = append(locked, port+".routes")
		}
	}
	for _, k := range slices.Concat(keys, pluginKeys(layers, locked)) {
		setting, err := s.resolve(k, layers)
		if by := replaced[k.name]; by != "" {
			setting, err = Setting{Key: k.name, Source: by}, nil
		}
		if err != nil {
			return nil, err
		}
		if slices.Contains(locked, k.name) {
			fixed, err := s.resolve(k, []layer{system})
			if err != nil {
				return nil, err
			}
			if k.name == "storage.provider" && len(o.stores) > 0 {
				setting = Setting{Key: k.name, Source: "option WithStore"}
			}
			if setting.Value != fixed.Value || replaced[k.name] != "" {
				return nil, setting.invalid(fmt.Errorf("%s locks it to %q; remove the setting, or ask the administrator", system.source, shown(fixed)))
			}
			// Repeating a locked default is still a choice, which matters for kms.provider.
			if fixed.Source != fromDefault {
				setting = fixed
			}
			setting.Locked = true
		}
		s[k.name] = setting
		if replaced[k.name] == "" {
			s.warnOfFound(k, layers, o.logger)
		}
	}
	return s, s.checkPluginSettings()
}

// resolve takes a key's value from the last layer that has one.
func (s settings) resolve(k key, layers []layer) (Setting, error) {
	setting := Setting{Key: k.name, Source: fromDefault}
	for _, l := range slices.Backward(layers) {
		text, ok := l.values[k.name]
		if !ok {
			continue
		}
		if text = strings.TrimSpace(text); text == "" {
			break
		}
		setting.Value, setting.Source = text, l.source
		if k.parse != nil {
			var err error
			if setting.Value, err = k.parse(text, l.dir); err != nil {
				return Setting{}, setting.invalid(err)
			}
		}
		return setting, nil
	}
	if k.fallback != nil {
		setting.Value = k.fallback(s)
	}
	return setting, nil
}

// higherLayers returns the sources above the system's file, lowest first.
func higherLayers(o *options) ([]layer, error) {
	user, err := readFile(userFile("config.toml"), optional)
	if err != nil {
		return nil, err
	}
	name, need := projectFile, optional
	if o.configFile != "" {
		name, need = o.configFile, required
	}
	project, err := readFile(name, need)
	if err != nil {
		return nil, err
	}
	project.found = o.configFile == ""
	jobs := o.jobs
	jobs.found = true
	layers := []layer{user, project, jobs}
	for _, l := range layers {
		if !l.found {
			continue
		}
		if err := vetFound(l); err != nil {
			return nil, err
		}
	}
	for _, k := range keys {
		// Scripts and CI systems often give an empty variable for an unset one.
		if value := os.Getenv(k.variable); strings.TrimSpace(value) != "" {
			layers = append(layers, layer{source: k.variable, values: map[string]string{k.name: value}})
		}
	}
	warnOfMistypedVariables(o)
	for _, name := range slices.Sorted(maps.Keys(o.settings)) {
		if err := checkKey(name, "option"); err != nil {
			return nil, err
		}
	}
	return append(layers, layer{source: "option", values: o.settings}), nil
}

// warnOfMistypedVariables does not refuse them, since other programs share the
// environment, but a lost HOLONOMY_POLICY_BUCKET must not pass unnoticed.
func warnOfMistypedVariables(o *options) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if o.logger == nil || !strings.HasPrefix(name, "HOLONOMY_") {
			continue
		}
		k, distance := nearest(name, func(k key) string { return k.variable })
		if distance > 2 { // it may be spelled after its key, as most are
			k, distance = nearest(name, func(k key) string { return "HOLONOMY_" + strings.ToUpper(strings.ReplaceAll(k.name, ".", "_")) })
		}
		if distance <= 2 && name != k.variable {
			o.logger.Warn(fmt.Sprintf("the variable %s has no effect; did you mean %s?", name, k.variable))
		}
	}
}
