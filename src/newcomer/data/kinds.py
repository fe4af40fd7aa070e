from newcomer.data.attributes import kind_of as kind_of
