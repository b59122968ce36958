// The tables of text_file.hpp. The separator is chosen once for the whole file, so that no line is read in its own way.
#include <algorithm>
#include <boost/tokenizer.hpp>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/bytes/file.hpp"
#include "voxelmill/io/bytes/limits.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/text/text_file.hpp"

namespace voxelmill {
namespace {

struct Line {
  int number;
  std::string text;
};

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// Without its comment, and with a word processor's signs made plain.
std::string cleaned(std::string_view line) {
  size_t comment = std::min(line.find_first_of("#%"), line.find("//"));
  // A spreadsheet's error is a lost value.
  for (const char* error : {"#N/A", "#DIV/", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "#NV", "#WERT!"}) {
    if (comment != std::string_view::npos && line.substr(comment).starts_with(error)) comment = line.size();
  }
  line = line.substr(0, comment);
  // The single bytes are the same signs as spreadsheets on Windows save them.
  static const std::vector<std::pair<std::string_view, std::string_view>> kSigns = {
      {"\u2212", "-"}, {"\u2013", "-"}, {"\u00a0", " "}, {"°", ""},
      {"\xa0", " "},   {"\xb0", ""},    {"\x96", "-"},   {"\x1a", ""}};
  std::string text;
  while (!line.empty()) {
    // Full-width forms, U+FF01 to U+FF3F, are ASCII's in the same order.
    if (line.size() >= 3 && line.starts_with("\xef\xbc")) {
      text += static_cast<char>(static_cast<uint8_t>(line[2]) - 0x60);
      line.remove_prefix(3);
      continue;
    }
    const auto sign =
        std::find_if(kSigns.begin(), kSigns.end(), [&](const auto& s) { return line.starts_with(s.first); });
    text += sign == kSigns.end() ? line.substr(0, 1) : sign->second;
    line.remove_prefix(sign == kSigns.end() ? 1 : sign->first.size());
  }
  // Nikon's .ang has a colon after each view's number.
  const size_t colon = text.find(':');
  if (colon != std::string::npos && parse_count(text.substr(0, colon)) && text.find_first_of(" \t", colon) == colon + 1)
    text[colon] = ' ';
  return text;
}

/// Whether a line is words, and not a lost value such as "n/a", or a number with a slip such as "O.5" or "l0".
bool is_heading(std::string_view line) {
  const std::vector<std::string> words = split(line, " \t,;\"");
  if (words.empty() || parse_number(words[0]) || words[0].find_first_of("+-.#?0123456789") == 0) return false;
  for (const char* lost : {"n/a", "na", "null", "none", "missing"}) {
    if (lower_case(words[0]) == lost) return false;
  }
  // "about -60.5", but not "scan 3".
  if (words.size() == 2 && parse_number(words[1]) && !std::all_of(words[1].begin(), words[1].end(), is_digit))
    return false;
  const auto in_number = [](char letter) { return is_digit(letter) || letter == '.'; };
  if (words[0].size() > 1 && in_number(words[0][1])) return words.size() > 1 && !parse_number(words[1]);
  return words[0] != "O" && words[0] != "l";
}

/// Whether a line that starts with words is a row under `heading`: it has a cell for each title, and a number among
/// them.
bool is_row_under(const std::string& heading, const std::string& line) {
  return std::ranges::any_of(std::string_view(",;\t"), [&](char separator) {
    const std::vector<std::string> titles = cells_of(heading, {separator}), cells = cells_of(line, {separator});
    const auto is_number = [](std::string cell) {
      std::ranges::replace(cell, ',', '.');
      return parse_number(cell).has_value();
    };
    return titles.size() > 1 && cells.size() == titles.size() && std::ranges::none_of(titles, is_number) &&
           std::ranges::any_of(cells, is_number);
  });
}

/// Splits at `separator`, or at runs of blanks if it is a space. Quotes protect a separator. Empty last fields go.
std::vector<std::string> fields_of(std::string_view line, char separator) {
  std::vector<std::string> fields = cells_of(line, separator == ' ' ? " \t" : std::string{separator});
  if (separator == ' ') std::erase(fields, "");
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  return fields;
}

/// Whether lines such as "0,0", "1,5" and "2,10" count up before the comma and are padded in no way after it.
bool looks_indexed(const std::vector<Line>& lines) {
  bool lengths_differ = false;
  for (size_t row = 0; row < lines.size(); ++row) {
    const std::vector<std::string> parts = fields_of(lines[row].text, ','), first = fields_of(lines[0].text, ',');
    if (parts.size() != 2 || first.size() != 2 || (parts[1].size() > 1 && parts[1][0] == '0')) return false;
    if (parse_count(parts[0]) != static_cast<int64_t>(row) + (first[0] == "1" ? 1 : 0)) return false;
    lengths_differ |= parts[1].size() != first[1].size();
  }
  return lengths_differ;
}

char choose_separator(const std::vector<Line>& lines, const std::string& heading, const std::string& name) {
  const auto tabs_in = [](const std::string& text) { return std::ranges::count(text, '\t'); };
  const auto has_headings_tabs = [&](const Line& line) { return tabs_in(line.text) == tabs_in(heading); };
  if (tabs_in(std::string(trim(heading))) > 0 && heading.find("\t\t") == std::string::npos &&
      std::ranges::all_of(lines, has_headings_tabs))
    return '\t';
  bool commas = false, decimal = true, tabs = false;
  for (const Line& line : lines) {
    if (line.text.find(';') != std::string::npos) return ';';
    tabs |= trim(line.text).find('\t') != std::string::npos;
    for (const std::string& word : split(line.text, " \t")) {
      const size_t comma = word.find(',');
      commas |= comma != std::string::npos;
      const bool between_digits = comma > 0 && comma < word.size() - 1 && is_digit(word[comma - 1]) &&
                                  is_digit(word[comma + 1]) && word.find(',', comma + 1) == std::string::npos;
      decimal &= word.find('.') == std::string::npos && (comma == std::string::npos || between_digits);
    }
  }
  if (commas && !decimal) return ',';
  if (commas && !tabs && heading.find(',') != std::string::npos && heading.find(", ") == std::string::npos) return ',';
  if (commas && (looks_indexed(lines) || (lines.size() == 1 && fields_of(lines[0].text, ' ').size() == 1))) {
    fail(ErrorCode::kFormat, "{}, line {}: '{}' may be one number or two; use decimal points, or semicolons", name,
         lines.back().number, trim(lines.back().text));
  }
  return ' ';
}

std::optional<double> number_in(std::string field) {
  std::replace(field.begin(), field.end(), ',', '.');
  return parse_number(field.starts_with('+') ? field.substr(1) : field);
}

/// All columns but the titled ones that hold only remarks.
std::vector<size_t> numeric_columns(const std::vector<std::vector<std::string>>& rows, size_t titles) {
  std::vector<size_t> columns;
  std::vector<bool> has_number(std::max(rows[0].size(), titles), titles == 0);
  for (const std::vector<std::string>& row : rows) {
    for (size_t column = 0; column < std::min(row.size(), titles); ++column) {
      if (row[column].find_first_of("+-.0123456789") == 0 || number_in(row[column])) has_number[column] = true;
    }
  }
  for (size_t column = 0; column < has_number.size(); ++column) {
    if (has_number[column]) columns.push_back(column);
  }
  return columns.empty() ? std::vector<size_t>{0} : columns;
}

}  // namespace

std::vector<std::string> cells_of(std::string_view line, const std::string& separators) {
  // A quote within quotes is doubled, which the tokenizer knows only as an escape.
  constexpr char kEscape = '\0';
  std::string text(line);
  std::erase(text, kEscape);
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '"') continue;
    if (quoted && text[at + 1] == '"') {
      text[at++] = kEscape;
    } else {
      quoted = !quoted;
    }
  }
  const boost::escaped_list_separator<char> syntax(std::string{kEscape}, separators, "\"");
  std::vector<std::string> cells;
  for (const std::string& cell : boost::tokenizer<boost::escaped_list_separator<char>>(text, syntax))
    cells.emplace_back(trim(cell));
  return cells;
}

NumberTable parse_table(std::string_view text, const std::string& name) {
  if (std::ranges::count(text, '\n') > kMostTableLines)
    fail(ErrorCode::kFormat, "{} is too long for a table: the limit is {} lines; save a long list as .npy", name,
         kMostTableLines);
  std::vector<Line> lines;
  std::string heading;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view raw = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(raw.size() + 1, text.size()));
    std::string line = cleaned(raw);
    if (line.find_first_not_of(lines.empty() ? " \t,;\"" : " \t,;") == std::string::npos) {
      // NumPy puts the titles into a comment.
      if (lines.empty() && raw.starts_with('#') && (heading.empty() || heading[0] == '#')) heading = raw;
    } else if (lines.empty() && is_heading(line) && !is_row_under(heading, line)) {
      heading = line;
    } else {
      lines.push_back({number, std::move(line)});
    }
  }
  if (lines.empty()) fail(ErrorCode::kFormat, "{} is empty of numbers", name);
  const bool commented = heading.starts_with('#');
  const char separator = choose_separator(lines, commented ? "" : heading, name);
  std::vector<std::vector<std::string>> rows;
  for (const Line& line : lines) rows.push_back(fields_of(line.text, separator));
  if (commented) heading.erase(0, 1);
  const bool tabbed = separator == ' ' && heading.find('\t') != std::string::npos;
  std::vector<std::string> titles = fields_of(heading, tabbed ? '\t' : separator);
  if (rows[0].size() == 1 && separator == ' ') titles = {std::string(trim(heading))};
  if (heading.empty() || titles.size() < rows[0].size() || (titles.size() > rows[0].size() && separator == ' '))
    titles.clear();

  const std::vector<size_t> columns = numeric_columns(rows, titles.size());
  NumberTable table;
  for (size_t row = 0; row < rows.size(); ++row) {
    const int line = table.lines.emplace_back(lines[row].number);
    if (rows[row].size() > std::max(rows[0].size(), titles.size()) ||
        (titles.empty() && rows[row].size() < rows[0].size())) {
      fail(ErrorCode::kFormat, "{}, line {}: there are {} values, but line {} has {}", name, line, rows[row].size(),
           lines[0].number, rows[0].size());
    }
    table.rows.emplace_back();
    for (const size_t column : columns) {
      const std::string field = column < rows[row].size() ? rows[row][column] : "";
      if (!std::isfinite(table.rows.back().emplace_back(number_in(field).value_or(NAN)))) {
        fail(ErrorCode::kFormat, "{}, line {}: '{}' is not a finite number", name, line, field.substr(0, 60));
      }
    }
  }
  for (size_t index = 0; index < columns.size() && !titles.empty(); ++index)
    table.titles.push_back(titles[columns[index]]);
  return table;
}

NumberTable read_table(const std::string& path) {
  if (InputFile(path).size() > kLargestTable)
    fail(ErrorCode::kFormat, "{} is too large for a table: the limit is {}; save a long list as .npy", path,
         bytes_text(kLargestTable));
  return parse_table(read_text(path), path);
}

}  // namespace voxelmill
