package jobfile

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// A reader puts a value that is not nil into its field. Its error goes on from the key's name.
type reader func(value any) error

// texts takes one value or a list of them.
func texts(field *[]string) reader {
	return func(value any) error {
		items, isList := value.([]any)
		if !isList {
			items = []any{value}
		}
		for _, item := range items {
			text, ok := item.(string)
			if !ok { // YAML would have changed 007 or NO on its way to a number or a boolean
				return errors.New("takes text; put it in quotes")
			}
			*field = append(*field, text)
		}
		return nil
	}
}

func text(field *string) reader {
	return func(value any) error {
		var all []string
		err := texts(&all)(value)
		*field = strings.Join(all, "")
		if err == nil && len(all) > 1 {
			return errors.New("takes one value")
		}
		return err
	}
}

func location(field *string) reader {
	return func(value any) (err error) {
		if err := text(field)(value); err != nil {
			return err
		}
		*field, err = expandVariables(*field)
		return err
	}
}

// variable matches $${, which stands for ${, and whatever else begins with ${.
var variable = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_][A-Za-z0-9_]*)\})?`)

func expandVariables(text string) (expanded string, mistake error) {
	expanded = variable.ReplaceAllStringFunc(text, func(match string) string {
		value, err := expand(match)
		mistake = cmp.Or(mistake, err)
		return value
	})
	return expanded, mistake
}

// expand refuses an empty variable, or ${LAKE}/t would be a directory at the root.
func expand(match string) (string, error) {
	if match == "$${" {
		return "${", nil
	}
	name := strings.Trim(match, "${}")
	if name == "" {
		return "", errors.New("has a ${ that does not begin a ${NAME}; for those two characters, write $${")
	}
	value := os.Getenv(name)
	if value == "" {
		return "", fmt.Errorf("uses the variable %s, which is not set or is empty; set it", name)
	}
	return value, nil
}

func flag(field *bool) reader {
	return func(value any) error {
		isSet, ok := value.(bool)
		if !ok {
			return errors.New("is either true or false")
		}
		*field = isSet
		return nil
	}
}

func year(field *int) reader {
	return func(value any) (err error) {
		if *field, err = strconv.Atoi(fmt.Sprint(value)); err != nil {
			return errors.New("is a year, such as 1950")
		}
		return nil
	}
}

// failOr sets its field if the value is other, and not the default, "fail".
func failOr(other string, field *bool) reader { return either("fail", other, field) }

// either sets its field if the value is other, and not the default, usual.
func either(usual, other string, field *bool) reader {
	return func(value any) error {
		var choice string
		if err := text(&choice)(value); err != nil {
			return err
		}
		choice = strings.ToLower(choice)
		if choice != "" && choice != usual && choice != other {
			return fmt.Errorf("is either %s or %s", usual, other)
		}
		*field = choice == other
		return nil
	}
}

func wholeNumber(field *int) reader {
	return func(value any) error {
		number, err := strconv.Atoi(fmt.Sprint(value))
		if err != nil || number < 0 {
			return errors.New("is a whole number from 0")
		}
		*field = number
		return nil
	}
}

func share(field *float64) reader {
	return func(value any) error {
		number, isPercent := strings.CutSuffix(fmt.Sprint(value), "%")
		share, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if isPercent {
			share /= 100
		}
		inRange := 0 <= share && share <= 1 // which NaN is not
		if err != nil || !inRange {
			return errors.New("is a share from 0 to 1, or a percentage such as 5%")
		}
		*field = share
		return nil
	}
}

// renames takes pairs such as {Customer ID: customer_id}.
func renames(field *map[string]string) reader {
	return func(value any) error {
		pairs, ok := value.(map[string]any)
		if !ok {
			return errors.New("takes pairs such as {name in the source: name in the contract}")
		}
		*field = map[string]string{}
		for old, name := range pairs {
			var renamed string
			if err := text(&renamed)(name); err != nil {
				return err
			}
			(*field)[old] = renamed
		}
		return nil
	}
}
