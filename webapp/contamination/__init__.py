"""Whether entries do better on competitions that a language model knows well."""
