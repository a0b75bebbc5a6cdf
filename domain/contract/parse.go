package contract

import (
	"errors"
	"fmt"
	"strings"

	"github.com/holonomy-go/holonomy/domain/internal/document"
)

// Parse reads and checks a contract: our own, or one in the Open Data Contract Standard 3.x,
// and either in JSON or YAML. Its errors are [ports.ErrInvalid].
func Parse(data []byte) (*Contract, error) { return ParseObject(data, "") }

// ParseObject is [Parse] for one of the objects in the schema of a standard contract.
// The name may be empty if only one has columns.
func ParseObject(data []byte, object string) (*Contract, error) {
	if document.IsYAML(data) || document.Has(data, "apiVersion", "kind") {
		root, err := document.Read(data)
		if err != nil {
			return nil, invalid(err)
		}
		if root.Field("apiVersion") != nil || root.Field("kind") != nil {
			return importODCS(root, object)
		}
		if root.Kind != document.Object {
			return nil, invalid(errors.New(`it is not a JSON or a YAML object, with a "name" and "columns"`))
		}
		keepNullType(root)
		data = root.JSON(&contractJSON{})
	}
	c, err := parseJSON(data)
	if err == nil && object != "" && object != c.Name {
		return nil, invalid(fmt.Errorf("it has no object %q, and describes only %q", object, c.Name))
	}
	return c, err
}

// keepNullType lets "type: null" name the type.
func keepNullType(n *document.Node) {
	if n.Key == "type" && n.Kind == document.Null && n.Text == "null" {
		n.Kind = document.Quoted
	}
	for _, child := range n.Children {
		keepNullType(child)
	}
}

// Warning lists [Contract.Unenforced] for a person. It is empty if there is nothing to list.
func (c *Contract) Warning() string {
	if c == nil || len(c.Unenforced) == 0 {
		return ""
	}
	return fmt.Sprintf("contract %q says what is not enforced: %s", c.Name, strings.Join(c.Unenforced, "; "))
}
